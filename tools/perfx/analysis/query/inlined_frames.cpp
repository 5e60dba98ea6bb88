// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/inlined_frames.h"

#include "base/parallel.h"

namespace perfx {
namespace {

// Numbers the frames of the new chains.
class ExpandedFrames {
public:
    ExpandedFrames(const Session& session, const Query& query)
        : is_exact_(query.has_exact_frames()), filter_(query.selection, session) {}

    uint64_t number_of(Location frame) {
        if (!is_exact_ && frame.symbol != nullptr) {
            frame.symbol_address = frame.inner_frames = 0;
            frame.is_return = false;
        }
        const auto [number, is_new] = numbers_[std::array<uint64_t, 6>{
            reinterpret_cast<uintptr_t>(frame.binary), reinterpret_cast<uintptr_t>(frame.mapping),
            reinterpret_cast<uintptr_t>(frame.symbol), frame.symbol_address, frame.address,
            uint64_t{frame.mode} << 16 | uint64_t{frame.inner_frames} << 8 | frame.is_return}];
        if (is_new) {
            frames.push_back(frame);
            is_picked.push_back(filter_.picks_code(frame));
        }
        return number;
    }

    std::vector<Location> frames;
    std::vector<bool> is_picked;

private:
    const bool is_exact_;
    Filter filter_;
    KeyNumbers numbers_;
};

}  // namespace

std::vector<std::vector<SourceFrame>> source_frames_of(const std::vector<Location>& frames,
                                                       const Session& session, bool with_lines) {
    std::vector<std::tuple<uint32_t, uint64_t, size_t>> places;
    for (size_t i = 0; i < frames.size(); i++) {
        const Binary* binary = frames[i].binary;
        if (binary != nullptr && (with_lines || session.may_have_inlined_calls(*binary)))
            places.emplace_back(binary->number, frames[i].executing(), i);
    }
    std::ranges::sort(places);

    // A batch has neighbouring addresses of one binary. The first thread that needs a binary or a
    // unit reads it while any other waits, so the batches are scattered: the first of each binary
    // comes first, and the golden ratio keeps neighbours apart after that.
    constexpr size_t batch_size = 32;
    std::vector<std::tuple<uint32_t, size_t, size_t>> batches;
    uint32_t turn = 0;
    for (size_t first = 0, end = 0; first < places.size(); first = end) {
        const auto is_of_binary = [&](size_t i) {
            return i < places.size() && std::get<0>(places[i]) == std::get<0>(places[first]);
        };
        while (end - first < batch_size && is_of_binary(end))
            end++;
        batches.emplace_back(turn, first, end);
        turn = is_of_binary(end) ? turn + 0x9e3779b9 : 0;
    }
    std::ranges::sort(batches);

    std::vector<std::vector<SourceFrame>> found(frames.size());
    parallel_for(batches.size(), session.options().read.jobs, [&](size_t batch, unsigned) {
        for (size_t at = std::get<1>(batches[batch]); at < std::get<2>(batches[batch]); at++) {
            const auto [binary, address, i] = places[at];
            found[i] = session.frames_at(*frames[i].binary, address, with_lines);
        }
    });
    return found;
}

void expand_inlined_calls(SampleCounts& counts, const Session& session, const Query& query) {
    const bool with_lines = (query.call_graph && query.call_graph->with_source_lines) ||
                            query.any_key_is(SortKey::of_source);
    if (std::ranges::none_of(counts.frames, [&](const Location& frame) {
            return frame.binary != nullptr &&
                   session.may_have_inlined_calls(*frame.binary, with_lines);
        }))
        return;
    const auto& events = session.recording().events.all();
    const auto sources = records_field(session.recording(), PERF_SAMPLE_CALLCHAIN)
                             ? source_frames_of(counts.frames, session, with_lines)
                             : std::vector<std::vector<SourceFrame>>(counts.frames.size());

    // The new numbers of each old frame lie end to end.
    ExpandedFrames expanded(session, query);
    std::vector<uint64_t> numbers;
    std::vector<size_t> starts = {0};
    for (size_t i = 0; i < sources.size(); i++) {
        Location frame = counts.frames[i];
        if (sources[i].size() <= 1) {
            numbers.push_back(expanded.number_of(frame));
        } else {
            for (const SourceFrame& source : sources[i]) {
                frame.symbol = source.function;
                frame.is_inlined = source.is_inlined;
                numbers.push_back(expanded.number_of(frame));
                frame.inner_frames++;
            }
        }
        starts.push_back(numbers.size());
    }

    size_t first_frame_word = 1;
    for (const SortKey* key : query.keys())
        first_frame_word += key->word_count;
    KeyTable table(counts.sum_count);
    std::vector<uint64_t> words;
    counts.table.for_each([&](KeyTable::Key key, const uint64_t* sums) {
        const bool has_chain = events[EventChoice{key[0]}.first()].has(PERF_SAMPLE_CALLCHAIN);
        words.assign(key.data(), key.data() + first_frame_word);
        for (const uint64_t frame : key.subspan(first_frame_word)) {
            if (has_chain)
                words.insert(words.end(), numbers.data() + starts[frame],
                             numbers.data() + starts[frame + 1]);
            else
                words.push_back(expanded.number_of(counts.frames[frame]));
        }
        uint64_t* const merged = table[words];
        for (size_t i = 0; i < counts.sum_count; i++)
            merged[i] += sums[i];
    });
    counts.table = std::move(table);
    counts.frames = std::move(expanded.frames);
    counts.frame_is_picked = std::move(expanded.is_picked);
}

}  // namespace perfx
