// SPDX-License-Identifier: GPL-2.0
#include "analysis/counts.h"

#include "analysis/sample_reader.h"
#include "analysis/tracepoints.h"
#include "base/parallel.h"

namespace perfx {
namespace {

constexpr size_t batch_words = 512;

// The numbers that all threads agree on. Each asks once for each distinct thing.
class SharedNumbers {
public:
    explicit SharedNumbers(Counts& counts) : counts_(counts) {}

    uint64_t of_frame(KeyTable::Key key, const Place& frame, bool is_picked) {
        const std::lock_guard lock(mutex_);
        const auto [number, is_new] = frames_[key];
        if (is_new) {
            counts_.frames.push_back(frame);
            counts_.frame_is_picked.push_back(is_picked);
        }
        return number;
    }

    uint64_t of_text(const std::string& text) {
        const std::lock_guard lock(mutex_);
        const auto [entry, is_new] = texts_.emplace(text, texts_.size());
        if (is_new)
            counts_.texts.push_back(text);
        return entry->second;
    }

private:
    std::mutex mutex_;
    Counts& counts_;
    KeyNumbers frames_;
    std::unordered_map<std::string, uint64_t> texts_;
};

size_t sums_needed(const Query& query) {
    const bool plain = std::ranges::all_of(query.order, [](const Term& term) {
        return term.figure == nullptr || term.figure->sum <= sum::period ||
               term.figure->sum >= sum::children_samples;
    });
    return plain ? sum::period + 1 : sum::children_samples;
}

class Counter final : TextNumbers {
public:
    Counter(const Session& session, const Query& query, SharedNumbers& shared)
        : query_(query),
          keys_(query.keys()),
          sum_count_(sums_needed(query)),
          with_symbols_(query.any_key_is(SortKey::of_symbol) || query.selection.needs_symbols() ||
                        query.call_graph),
          with_code_(with_symbols_ || query.any_key_is(SortKey::of_code) ||
                     query.selection.needs_code()),
          with_data_(query.any_key_is(SortKey::of_data)),
          picks_frames_(query.callers_have_rows()),
          with_frames_(query.call_graph || picks_frames_),
          exact_frames_(query.any_key_is(SortKey::of_instruction) ||
                        (query.call_graph && query.call_graph->with_source_lines)),
          raw_frames_(query.any_key_is(SortKey::raw_address)),
          shared_(shared),
          topology_(session.topology()),
          reader_(session),
          resolver_(session, with_symbols_),
          filter_(query.selection, session),
          tracepoints_(session),
          table_(sum_count_),
          totals_(session.recording().events.all().size()),
          pending_(batch_words + 2 + keys_.size() * max_key_words + sum::count +
                   (with_frames_ ? max_record_size / 4 : 0)) {}

    [[gnu::flatten]] void count(const Chunk& chunk) {
        reader_.for_each_sample(chunk, [&](const Sample& sample) { count(sample); });
        flush();
    }

    void add_to(Counts& counts) {
        if (counts.table.size() == 0)
            counts.table = std::move(table_);
        else
            counts.table.add_all(table_);
        counts.losses.add_all(reader_.losses());
        for (size_t i = 0; i < totals_.size(); i++) {
            EventTotals& sum = counts.totals[i];
            sum.samples += totals_[i].samples;
            sum.period += totals_[i].period;
            sum.picked_samples += totals_[i].picked_samples;
            sum.picked_period += totals_[i].picked_period;
            sum.unresolved_samples += totals_[i].unresolved_samples;
        }
    }

private:
    void count(const Sample& sample) {
        if (!filter_.is_in_scope(sample.cpu, sample.time))
            return;
        const uint64_t period = query_.by_weight && has_latencies(*sample.event)
                                    ? std::max<uint64_t>(sample.weight, 1)
                                    : sample.period;
        const unsigned mode = sample.cpu_mode();
        const Thread& thread = resolver_.enter(sample);
        const bool is_of_thread = filter_.picks_thread(thread),
                   only_resolved = query_.selection.only_resolved;
        const Place code = with_code_ && (is_of_thread || only_resolved)
                               ? resolver_.code(sample.ip, mode)
                               : Place();
        if (only_resolved && code.symbol == nullptr)
            return;
        EventTotals& totals = totals_[sample.event->index];
        totals.samples++;
        totals.period += period;
        const bool is_picked = is_of_thread && filter_.picks_code(code);
        if (!is_picked && !(is_of_thread && picks_frames_))
            return;

        if (with_data_)
            data_ = resolver_.anywhere(sample.addr, mode);
        const Point point = {query_.key_options, sample, thread, code, data_, &topology_, this};
        uint64_t* const entry = pending_.data() + pending_size_;
        uint64_t* end = entry + 1;
        *end++ = sample.event->index | (is_picked ? 0 : only_callers_flag);
        for (const SortKey* key : keys_) {
            key->words(point, end);
            end += key->word_count;
        }
        if (with_frames_ && !add_frames(sample, end) && !is_picked)
            return;
        totals.picked_samples++;
        totals.picked_period += period;
        totals.unresolved_samples += with_symbols_ && code.symbol == nullptr ? 1 : 0;

        entry[0] = static_cast<uint64_t>(end - entry - 1);
        end[sum::samples] = 1;
        end[sum::period] = period;
        if (sum_count_ > sum::period + 1) [[unlikely]] {
            end[sum::system_period] = mode == PERF_RECORD_MISC_KERNEL ? period : 0;
            end[sum::user_period] = mode == PERF_RECORD_MISC_USER ? period : 0;
            end[sum::weight1] = sample.weight;
            end[sum::weight2] = sample.instruction_latency;
            end[sum::weight3] = sample.stage_latency;
        }
        pending_size_ = static_cast<size_t>(end + sum_count_ - pending_.data());
        if (pending_size_ >= batch_words)
            flush();
    }

    void flush() { table_.add_all({pending_.data(), std::exchange(pending_size_, 0)}); }

    // Returns whether the selection picks any.
    [[gnu::noinline]] bool add_frames(const Sample& sample, uint64_t*& end) {
        uint64_t* next = end;
        bool any_is_picked = false;
        resolver_.for_each_frame(sample, query_.most_frames, [&](const Place& frame) {
            if (frame.symbol == nullptr && query_.selection.only_resolved)
                return;
            const uint64_t* known = find_frame(frame);
            *next++ = known[0] - 1;
            any_is_picked |= known[1] != 0;
        });
        end = next;
        return any_is_picked;
    }

    // Its number plus one, and whether it is picked. Frames that the query cannot tell apart get
    // one number, so chains repeat more.
    const uint64_t* find_frame(const Place& frame) {
        const uint64_t place = exact_frames_ || frame.symbol == nullptr ? frame.place : 0;
        const uint64_t address = raw_frames_ ? frame.address : 0;
        const std::array<uint64_t, 4> key = {reinterpret_cast<uintptr_t>(frame.binary) + frame.mode,
                                             reinterpret_cast<uintptr_t>(frame.symbol), place,
                                             address};
        uint64_t* known = frames_[key];
        if (known[0] == 0) [[unlikely]] {
            const bool is_picked = filter_.picks_code(frame);
            known[0] =
                1 + shared_.of_frame(
                        key, {address, place, nullptr, frame.binary, frame.symbol, frame.mode},
                        is_picked);
            known[1] = is_picked ? 1 : 0;
        }
        return known;
    }

    uint64_t of_tracepoint(const Sample& sample) override {
        text_ =
            sample.event->attr.type == PERF_TYPE_TRACEPOINT ? tracepoints_.text_of(sample) : "N/A";
        const auto found = texts_.find(text_);
        return found != texts_.end() ? found->second : texts_[text_] = shared_.of_text(text_);
    }

    const Query& query_;
    const std::vector<const SortKey*> keys_;
    const size_t sum_count_;
    const bool with_symbols_, with_code_, with_data_, picks_frames_, with_frames_, exact_frames_,
        raw_frames_;
    SharedNumbers& shared_;
    const Topology& topology_;
    SampleReader reader_;
    Resolver resolver_;
    Filter filter_;
    TracepointPrinter tracepoints_;

    KeyTable table_;
    std::vector<EventTotals> totals_;
    KeyTable frames_{2};
    std::unordered_map<std::string, uint64_t> texts_;

    // Entries for `table_`, with room for one more: a sample can have two records' frames.
    std::vector<uint64_t> pending_;
    size_t pending_size_ = 0;
    Place data_;
    std::string text_;
};

// From the keys, so that the loop over the samples pays nothing for it.
uint64_t count_unresolved(const Counts& counts, const Query& query, const EventSet& events) {
    size_t word = 0;
    for (const SortKey* sort_key : query.keys()) {
        word += sort_key->word_count;
        if (!sort_key->is(SortKey::physical))
            continue;
        uint64_t samples = 0;
        counts.table.for_each([&](KeyTable::Key key, const uint64_t* sums) {
            if (key[word] == 0 && (key[0] & only_callers_flag) == 0 &&
                events.all()[key[0]].has(PERF_SAMPLE_PHYS_ADDR))
                samples += sums[sum::samples];
        });
        return samples;
    }
    return 0;
}

}  // namespace

Counts count_samples(const Session& session, const Query& query) {
    const Recording& recording = session.recording();
    const ReadOptions& options = session.options().read;
    Counts counts = {KeyTable(sums_needed(query)),
                     sums_needed(query),
                     {},
                     {},
                     {},
                     std::vector<EventTotals>(recording.events.all().size()),
                     {}};
    SharedNumbers shared(counts);
    // The first is made here, so that a bad selection is refused even with no samples.
    std::vector<std::unique_ptr<Counter>> counters(options.jobs);
    counters[0] = std::make_unique<Counter>(session, query, shared);

    Progress progress(options.show_progress, "counting", recording.chunk_bytes());
    const std::vector<Chunk>& chunks = recording.scan.chunks;
    parallel_for(chunks.size(), options.jobs, [&](size_t i, unsigned worker) {
        if (!counters[worker])
            counters[worker] = std::make_unique<Counter>(session, query, shared);
        counters[worker]->count(chunks[i]);
        progress.advance(chunks[i].size);
    });
    for (auto& counter : counters) {
        if (counter)
            counter->add_to(counts);
        counter.reset();
    }
    counts.losses.add(Loss::unresolved_physical_addresses,
                      count_unresolved(counts, query, recording.events));
    return counts;
}

}  // namespace perfx
