// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/inlined_frames.h"

#include "base/sharded/slices.h"

namespace perfx {
namespace {

// Numbers the frames of the new chains.
class ExpandedFrames {
public:
    ExpandedFrames(const Session& session, const Query& query)
        : is_exact_(query.has_exact_frames()), filter_(query.selection, session) {}

    uint32_t number_of(Location frame) {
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
    std::vector<uint32_t> numbers;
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

    const LargeVector<ShardedTable::Entry> entries = counts.table.entries();
    const auto has_chain = [&](KeyTable::Key key) {
        return events[EventChoice{key[0]}.first()].has(PERF_SAMPLE_CALLCHAIN);
    };
    // The frames of samples with no chains stay as they are, under new numbers.
    std::vector<uint32_t> unexpanded(counts.frames.size()), chain;
    if (std::ranges::any_of(events, [&](const RecordedEvent& event) {
            return counts.totals[event.index].samples > 0 && !event.has(PERF_SAMPLE_CALLCHAIN);
        })) {
        for (const ShardedTable::Entry entry : entries) {
            chain.clear();
            if (!has_chain(entry.key()))
                counts.stacks.append_frames(entry.key().back(), chain);
            for (const uint32_t frame : chain)
                unexpanded[frame] = expanded.number_of(counts.frames[frame]);
        }
    }

    const unsigned jobs = session.options().read.jobs;
    ShardedTable table(counts.sum_count, jobs);
    CallStacks stacks(jobs);
    const Slices slices(entries.size(), jobs, 1024);
    std::vector<CallStacks::Interner> interners(slices.jobs(), CallStacks::Interner(stacks));
    slices.for_each([&](const Slice& slice) {
        KeyTable own(counts.sum_count);
        std::vector<uint64_t> words;
        std::vector<uint32_t> before, after;
        for (size_t i = slice.first; i < slice.end; i++) {
            const KeyTable::Key key = entries[i].key();
            before.clear();
            after.clear();
            counts.stacks.append_frames(key.back(), before);
            for (const uint32_t frame : before) {
                if (has_chain(key))
                    after.insert(after.end(), numbers.data() + starts[frame],
                                 numbers.data() + starts[frame + 1]);
                else
                    after.push_back(unexpanded[frame]);
            }
            words.assign(key.begin(), key.end());
            words.back() = interners[slice.worker].number_of(after);
            uint64_t* const merged = own[words];
            for (size_t which = 0; which < counts.sum_count; which++)
                merged[which] += entries[i].values()[which];
        }
        table.absorb(own);
    });
    table.close();
    stacks.close();
    counts.table = std::move(table);
    counts.stacks = std::move(stacks);
    counts.frames = std::move(expanded.frames);
    counts.frame_is_picked = std::move(expanded.is_picked);
}

}  // namespace perfx
