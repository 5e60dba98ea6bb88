// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/symbol_counts.h"

#include "base/parallel.h"

namespace perfx {
namespace {

constexpr size_t plain_sums = sum::period + 1;

class SymbolCounter {
public:
    static constexpr Feed feed = Feed::event_sets;
    static constexpr bool is_hot = true;

    SymbolCounter(const Session& session, const Query& query, ShardedTable& shared)
        : totals(session.recording().events.all().size()),
          session_(session),
          options_(query.key_options),
          keys_(query.keys()),
          with_code_(query.any_key_is(SortKey::of_code)),
          with_symbols_(query.any_key_is(SortKey::of_symbol)),
          first_traced_(session.spe() ? session.spe()->first_event() : 0),
          resolver_(session, false),
          shared_(shared) {}

    void take(const Sample& sample) { count(sample, sample.event->index); }
    void take_traced(const Sample& sample, unsigned set) {
        const int first = std::countr_zero(set);
        count(sample,
              EventChoice::of(first_traced_ + static_cast<uint32_t>(first), set >> first).word);
    }

    // Any thread may call this, once the pass is over.
    void finish() {
        add_batch();
        make_keys();
        shared_.absorb(table_);
    }

    // By the event's index.
    std::vector<EventTotals> totals;

private:
    static constexpr size_t batch_size = 64, slot_bits = 15, most_contexts = 4096;

    // What holds for one thread's samples of the same events, in a span of time and of addresses.
    struct alignas(64) Stretch {
        int pid = 0;
        int tid = 0;
        uint64_t events = 0;
        uint64_t first_time = 0;
        // An unused entry has none.
        uint64_t times = 0;
        uint64_t first_address = 0;
        uint64_t further_addresses = 0;
        // Added to an address, it gives the symbol address.
        uint64_t bias = 0;
        uint32_t context = 0;
        uint32_t mode = 0;
    };
    struct Context {
        Thread thread;
        Location code;
        EventChoice events;
    };
    struct Waiting {
        // A symbol address, and later the symbol if there is one.
        uint64_t place;
        uint64_t period;
        // Twice the context's number, plus one if `place` is a symbol.
        uint64_t tag;
    };
    struct Slot {
        uint64_t place;
        uint64_t tag;
        // A free slot has none.
        uint64_t samples;
        uint64_t period;
    };

    void count(const Sample& sample, uint64_t events) {
        // Joining the two ids would load 64 bits of a 32-bit store, which stalls.
        const uint64_t thread = static_cast<uint32_t>(sample.tid);
        const unsigned mode = sample.cpu_mode();
        Stretch& known =
            stretches_[((sample.ip >> 20) + (thread + events * 0x9e37) * 0x10001) * seed_ >> 53];
        if (known.tid != sample.tid || known.pid != sample.pid || known.events != events ||
            known.mode != mode || sample.moment.time - known.first_time >= known.times ||
            sample.ip - known.first_address > known.further_addresses) [[unlikely]]
            known = find_stretch(sample.pid, sample.tid, events, mode, sample.ip,
                                 sample.moment.time, sample.moment.position);
        batch_[waiting_++] = {sample.ip + known.bias, sample.period, uint64_t{known.context} * 2};
        if (waiting_ == batch_size) [[unlikely]]
            add_batch();
    }

    [[gnu::noinline]] Stretch find_stretch(int process_id, int thread_id, uint64_t events,
                                           unsigned mode, uint64_t address, uint64_t time,
                                           uint64_t position) {
        if (contexts_.size() >= most_contexts) {
            add_batch();
            make_keys();
            contexts_.clear();
            objects_.clear();
            context_numbers_ = {};
            stretches_.fill({});
        }
        const Thread& thread = resolver_.enter(process_id, thread_id, {time, position});
        MappedRegion region;
        const Location code =
            with_code_ ? resolver_.code_in_region(address, mode, region) : Location();
        // At the very time of a change, the order of the records decides.
        const uint64_t first_time = std::max(thread.from.time, region.from.time) + 1;
        const uint64_t end_time = std::min(thread.until.time, region.until.time);
        return {process_id,
                thread_id,
                events,
                first_time,
                first_time != 0 && end_time > first_time ? end_time - first_time : 0,
                region.first,
                region.last - region.first,
                code.symbol_address - address,
                number_of({thread, {.binary = code.binary, .mode = code.mode}, {events}}),
                mode};
    }

    // Leaves the key in `words_`.
    void write_key(const Context& context, const Location& code) {
        const Point point = {options_, no_sample_, context.thread, code,
                             no_data_, nullptr,    nullptr};
        words_.assign(1, context.events.word);
        for (const SortKey* key : keys_) {
            words_.resize(words_.size() + key->word_count);
            key->words(point, &words_[words_.size() - key->word_count]);
        }
    }

    // Threads that the keys do not tell apart share a context.
    uint32_t number_of(const Context& context) {
        write_key(context, context.code);
        words_.push_back(reinterpret_cast<uintptr_t>(context.code.binary) + context.code.mode);
        const auto [number, is_new] = context_numbers_[words_];
        if (is_new) {
            contexts_.push_back(context);
            const Binary* binary = with_symbols_ ? context.code.binary : nullptr;
            objects_.push_back(binary != nullptr ? session_.symbols_of(*binary) : nullptr);
        }
        return number;
    }

    const Symbol* symbol_of(const Waiting& sample) const {
        if (const Object* object = objects_[sample.tag / 2]) [[likely]]
            return object->find(sample.place);
        const Binary* binary = contexts_[sample.tag / 2].code.binary;
        return binary != nullptr ? session_.symbol_at(*binary, sample.place) : nullptr;
    }

    [[gnu::noinline]] void add_batch() {
        const std::span batch(batch_.data(), std::exchange(waiting_, 0));
        Slot* const slots = slots_.data();
        const auto home_of = [seed = seed_](const Waiting& sample) {
            return (sample.place + sample.tag * 0x9e3779b97f4a7c15) * seed >> (64 - slot_bits);
        };
        for (Waiting& sample : batch) {
            const Symbol* const symbol = with_symbols_ ? symbol_of(sample) : nullptr;
            if (symbol != nullptr || !with_symbols_) {
                sample.place = reinterpret_cast<uintptr_t>(symbol);
                sample.tag++;
            }
            __builtin_prefetch(slots + home_of(sample));
        }
        for (const Waiting& sample : batch) {
            size_t at = home_of(sample);
            while (slots[at].place != sample.place || slots[at].tag != sample.tag ||
                   slots[at].samples == 0) {
                if (slots[at].samples == 0) {
                    slots[at] = {sample.place, sample.tag, 0, 0};
                    used_.push_back(static_cast<uint32_t>(at));
                    break;
                }
                at = (at + 1) % (size_t{1} << slot_bits);
            }
            slots[at].samples++;
            slots[at].period += sample.period;
        }
        if (used_.size() > slots_.size() / 2)
            make_keys();
    }

    // Moves the sums from the slots to the table.
    void make_keys() {
        for (const uint32_t at : used_) {
            const Slot slot = std::exchange(slots_[at], {});
            const Context& context = contexts_[slot.tag / 2];
            const bool is_resolved = slot.tag % 2 != 0;
            Location code = context.code;
            if (is_resolved)
                code.symbol = std::bit_cast<const Symbol*>(static_cast<uintptr_t>(slot.place));
            else
                code.symbol_address = slot.place;
            write_key(context, code);
            uint64_t* const sums = table_[words_];
            sums[sum::samples] += slot.samples;
            sums[sum::period] += slot.period;
            context.events.for_each([&](uint32_t event) {
                totals[event] += {slot.samples, slot.period, slot.samples, slot.period,
                                  is_resolved ? 0 : slot.samples};
            });
        }
        used_.clear();
        shared_.absorb_if_full(table_);
    }

    const Session& session_;
    const KeyOptions options_;
    const std::vector<const SortKey*> keys_;
    const bool with_code_, with_symbols_;
    const uint32_t first_traced_;
    const uint64_t seed_ = new_hash_seed() | 1;
    const Sample no_sample_;
    const Location no_data_;
    Resolver resolver_;
    ShardedTable& shared_;

    std::array<Stretch, size_t{1} << (64 - 53)> stretches_;
    KeyNumbers context_numbers_;
    std::vector<Context> contexts_;
    // For each context, its binary's symbols, if it has a list of them.
    std::vector<const Object*> objects_;
    std::array<Waiting, batch_size> batch_{};
    size_t waiting_ = 0;
    std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << slot_bits);
    std::vector<uint32_t> used_;
    std::vector<uint64_t> words_;
    KeyTable table_{plain_sums};
};

}  // namespace

bool suits_symbol_counts(const Session& session, const Query& query) {
    const auto is_plain = [](const Term& term) {
        return term.key != nullptr
                   ? term.key->is(SortKey::coarse)
                   : term.figure->sum <= sum::period || term.figure->sum >= sum::children_samples;
    };
    const Selection& selection = query.selection;
    return std::ranges::all_of(query.order, is_plain) && !query.call_graph &&
           !query.callers_have_rows() && !query.by_weight && !query.key_options.comparable &&
           query.leaves_out_event.empty() && !query.needs_parent && !selection.filters() &&
           !selection.visibility && !selection.only_accesses &&
           session.recording().events.is_timed();
}

Pending<SampleCounts> count_by_symbol(Pass& pass, const Query& query) {
    const Session& session = pass.session();
    const unsigned jobs = session.options().read.jobs;
    const auto table = std::make_shared<ShardedTable>(plain_sums, jobs);
    const auto workers = pass.add<SymbolCounter>(
        [&session, query, table] {
            return std::make_unique<SymbolCounter>(session, query, *table);
        },
        false);
    return [workers, table, jobs, &pass] {
        const Workers<SymbolCounter> finished = workers();
        parallel_for(finished.size(), jobs, [&](size_t i, unsigned) { finished[i]->finish(); });
        std::vector<EventTotals> totals(finished[0]->totals.size());
        for (const auto& worker : finished) {
            for (size_t i = 0; i < totals.size(); i++)
                totals[i] += worker->totals[i];
        }
        table->close();
        return SampleCounts{std::move(*table), plain_sums,   CallStacks(1), {}, {}, {},
                            std::move(totals), pass.losses()};
    };
}

}  // namespace perfx
