// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/counts.h"

#include "analysis/query/address_counts.h"
#include "analysis/query/common_names.h"
#include "analysis/query/inlined_frames.h"
#include "analysis/query/parents.h"
#include "analysis/query/symbol_counts.h"
#include "analysis/session/event_labels.h"
#include "analysis/session/tracepoints.h"
#include "analysis/types/access_typer.h"
#include "base/parallel.h"
#include "base/sharded/shared_numbers.h"

namespace perfx {
namespace {

constexpr size_t batch_words = 512;

// What all the workers of one count add to.
struct SharedCounts {
    SharedCounts(const Session& session, size_t sum_count, unsigned jobs)
        : table(sum_count, jobs),
          stacks(jobs),
          frames(jobs),
          texts(jobs),
          binary_is_met(session.history().binaries().all().size() + 1) {}

    ShardedTable table;
    CallStacks stacks;
    SharedNumbers frames, texts;
    // By the binary's number.
    std::vector<std::atomic<bool>> binary_is_met;
};

size_t sums_needed(const Query& query) {
    const bool plain = std::ranges::all_of(query.order, [](const Term& term) {
        return term.figure == nullptr || term.figure->sum <= sum::period ||
               term.figure->sum >= sum::children_samples;
    });
    return plain && !query.key_options.comparable ? sum::period + 1 : sum::children_samples;
}

bool needs_accesses(const Query& query) {
    constexpr uint64_t of_an_access =
        PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_TYPE;
    return query.by_weight || sums_needed(query) > sum::period + 1 ||
           std::ranges::any_of(
               query.keys(), [](const SortKey* key) { return (key->fields & of_an_access) != 0; });
}

class CountingWorker final : TextNumbers {
public:
    static constexpr Feed feed = Feed::event_sets;
    static constexpr bool is_hot = true;

    CountingWorker(const Session& session, const Query& query, AddressCounts* by_address,
                   SharedCounts& shared)
        : session_(session),
          query_(query),
          keys_(query.keys()),
          sum_count_(sums_needed(query)),
          with_symbols_(query.any_key_is(SortKey::of_symbol) || query.selection.needs_symbols() ||
                        query.any_key_is(SortKey::of_variable) || query.call_graph),
          with_code_(with_symbols_ || query.any_key_is(SortKey::of_code) ||
                     query.selection.needs_code()),
          with_data_(query.any_key_is(SortKey::of_data)),
          with_variables_(query.any_key_is(SortKey::of_variable)),
          with_physical_(query.any_key_is(SortKey::physical)),
          picks_frames_(query.callers_have_rows()),
          with_frames_(query.call_graph || picks_frames_),
          exact_frames_(query.has_exact_frames()),
          expands_frames_(query.expands_frames()),
          has_chains_(records_field(session.recording(), PERF_SAMPLE_CALLCHAIN)),
          raw_frames_(query.any_key_is(SortKey::raw_address)),
          leaves_some_out_(!query.leaves_out_event.empty()),
          compares_(query.key_options.comparable),
          common_names_(query.common_names.get()),
          shared_(shared),
          topology_(session.topology()),
          resolver_(session, with_symbols_),
          filter_(query.selection, session),
          tracepoints_(session),
          table_(sum_count_),
          totals_(session.recording().events.all().size()),
          first_traced_(session.spe() ? session.spe()->first_event() : 0),
          traced_totals_(session.spe() ? size_t{1} << (totals_.size() - first_traced_) : 0),
          pending_(batch_words + 3 + keys_.size() * max_key_words + sum::count) {
        if (query.by_weight) {
            for (const bool is_weighted : session.weighted_events())
                least_weights_.push_back(is_weighted ? 0 : 1);
        }
        if (by_address != nullptr)
            by_address_ = std::make_unique<AddressCounts::Writer>(*by_address);
        for (size_t i = first_traced_; i < query.leaves_out_event.size() && session.spe(); i++)
            traced_left_out_ |= query.leaves_out_event[i] ? 1U << (i - first_traced_) : 0;
    }

    void take(const Sample& sample) {
        const uint32_t event = sample.event->index;
        if (!leaves_some_out_ || !query_.leaves_out_event[event])
            count(sample, {event}, totals_[event]);
        else  // The filter still counts the samples that are no accesses.
            filter_.is_in_scope(sample, resolver_);
    }

    void take_traced(const Sample& sample, unsigned set) {
        if ((set &= ~traced_left_out_) != 0)
            count(sample, traced_choice(set), traced_totals_[set]);
    }

    // Any thread may call this, once the pass is over.
    void finish(SampleCounts& counts) {
        flush();
        shared_.table.absorb(table_);
        for (const NewFrame& frame : new_frames_)
            counts.frames[frame.number] = frame.location;
        for (auto& [number, text] : new_texts_)
            counts.texts[number] = std::move(text);
    }

    void add_to(SampleCounts& counts) {
        for (const NewFrame& frame : new_frames_)
            counts.frame_is_picked[frame.number] = frame.is_picked;
        if (by_address_)
            by_address_->finish();
        counts.losses.add(Loss::unresolved_physical_addresses, unresolved_addresses_);
        counts.losses.add_all(resolver_.losses());
        counts.non_accesses += filter_.non_accesses();
        for (size_t i = 0; i < totals_.size(); i++)
            counts.totals[i] += totals_[i];
        for (unsigned set = 1; set < traced_totals_.size(); set++)
            traced_choice(set).for_each(
                [&](uint32_t event) { counts.totals[event] += traced_totals_[set]; });
    }

private:
    EventChoice traced_choice(unsigned set) const {
        const int first = std::countr_zero(set);
        return EventChoice::of(first_traced_ + static_cast<uint32_t>(first), set >> first);
    }

    uint64_t* write_words(const Point& point, uint64_t* out) {
        for (const SortKey* key : keys_) {
            if (key->words != nullptr) [[likely]]
                key->words(point, out);
            else
                *out = of_field(point.sample, *key);
            out += key->word_count;
        }
        return out;
    }

    void count(const Sample& sample, EventChoice events, EventTotals& totals) {
        if (!filter_.is_in_scope(sample, resolver_))
            return;
        const uint64_t period =
            query_.by_weight && has_latencies(*sample.event)
                ? std::max<uint64_t>(sample.weight, least_weights_[sample.event->index]) *
                      (compares_ ? sample.period : 1)
                : sample.period;
        const unsigned mode = sample.cpu_mode();
        const Thread& thread = resolver_.enter(sample);
        const bool is_of_thread = filter_.picks_thread(thread) &&
                                  (!query_.needs_parent || parent_of(sample) != nullptr),
                   only_resolved = query_.selection.only_resolved;
        Location code = with_code_ && (is_of_thread || only_resolved)
                            ? resolver_.code(sample.ip, mode)
                            : Location();
        if (common_names_ != nullptr) [[unlikely]]
            code = common_names_->fold(code);
        if (only_resolved && code.symbol == nullptr)
            return;
        totals.samples++;
        totals.period += period;
        const bool is_picked = is_of_thread && filter_.picks_code(code);
        if (!is_picked && !(is_of_thread && picks_frames_))
            return;

        if (with_data_)
            locate_data(sample);
        if (with_physical_ && is_picked && !is_resolved(sample.phys_addr) &&
            sample.event->has(PERF_SAMPLE_PHYS_ADDR))
            unresolved_addresses_++;
        const Point point = {query_.key_options,    sample, thread, code, data_, &topology_, this,
                             session_.allocations()};
        uint64_t* const entry = pending_.data() + pending_size_;
        uint64_t* end = entry + 1;
        *end = events.word | (is_picked ? 0 : only_callers_flag);
        end = by_address_ ? end : write_words(point, end + 1);
        if (with_frames_ && !add_frames(sample, end) && !is_picked)
            return;
        totals.picked_samples++;
        totals.picked_period += period;
        totals.unresolved_samples += with_symbols_ && code.symbol == nullptr ? 1 : 0;
        if (by_address_)
            return by_address_->add(point, events, period);

        entry[0] = static_cast<uint64_t>(end - entry - 1);
        end[sum::samples] = 1;
        end[sum::period] = period;
        if (sum_count_ > sum::period + 1) [[unlikely]] {
            end[sum::system_period] = mode == PERF_RECORD_MISC_KERNEL ? period : 0;
            end[sum::user_period] = mode == PERF_RECORD_MISC_USER ? period : 0;
            end[sum::weight1] = sample.weight;
            end[sum::weight2] = sample.instruction_latency;
            end[sum::weight3] = sample.stage_latency;
            if (compares_)
                set_square(period, end);
        }
        pending_size_ = static_cast<size_t>(end + sum_count_ - pending_.data());
        if (pending_size_ >= batch_words)
            flush();
    }

    [[gnu::noinline]] void locate_data(const Sample& sample) {
        data_ = resolver_.anywhere(sample.addr, sample.cpu_mode());
        if (with_variables_)
            data_ = resolver_.named(data_);
        if (common_names_ != nullptr)
            data_ = common_names_->fold_data(data_);
    }

    [[gnu::noinline]] void flush() {
        table_.add_all({pending_.data(), std::exchange(pending_size_, 0)});
        shared_.table.absorb_if_full(table_);
    }

    // Appends the number of the sample's stack. Returns whether the selection picks any frame.
    [[gnu::noinline]] bool add_frames(const Sample& sample, uint64_t*& end) {
        chain_.clear();
        const bool any_is_picked =
            query_.selection.visibility ? list_common_frames(sample) : list_frames(sample);
        *end++ = stacks_.number_of(chain_);
        return any_is_picked;
    }

    bool list_frames(const Sample& sample) {
        bool any_is_picked = false;
        resolver_.for_each_frame(sample, query_.most_frames, [&](const Location& frame) {
            if (frame.symbol == nullptr && query_.selection.only_resolved)
                return;
            const uint64_t* known = find_frame(frame);
            chain_.push_back(static_cast<uint32_t>(known[0] - 1));
            any_is_picked |= known[1] != 0;
        });
        return any_is_picked;
    }

    // The same for the frames that both recordings of a comparison could see and name.
    [[gnu::noinline]] bool list_common_frames(const Sample& sample) {
        const EventVisibility& visible = query_.selection.visibility->events[sample.event->index];
        bool any_is_picked = false;
        resolver_.for_each_frame(
            sample, std::min(query_.most_frames, visible.most_frames), [&](Location frame) {
                if (common_names_ != nullptr)
                    frame = common_names_->fold(frame);
                if ((visible.hidden_frames >> frame.mode & 1) != 0 ||
                    (frame.symbol == nullptr && query_.selection.only_resolved))
                    return;
                const uint64_t* known = find_frame(frame);
                chain_.push_back(static_cast<uint32_t>(known[0] - 1));
                any_is_picked |= known[1] != 0;
            });
        return any_is_picked;
    }

    // Its number plus one, and whether it is picked. Frames that the query cannot tell apart get
    // one number, so chains repeat more.
    [[gnu::always_inline]] const uint64_t* find_frame(const Location& frame) {
        uint64_t* known = frames_[key_of(frame, exact_frames_)];
        return known[0] != 0 ? known : find_new_frame(frame, known);
    }

    [[gnu::always_inline]] std::array<uint64_t, 4> key_of(const Location& frame,
                                                          bool is_exact) const {
        // A mapping has only one binary.
        const uintptr_t owner = raw_frames_ && frame.mapping != nullptr
                                    ? reinterpret_cast<uintptr_t>(frame.mapping)
                                    : reinterpret_cast<uintptr_t>(frame.binary);
        return {owner + frame.mode,
                reinterpret_cast<uintptr_t>(frame.symbol) + (is_exact && frame.is_return ? 1 : 0),
                is_exact || frame.symbol == nullptr ? frame.symbol_address : 0,
                raw_frames_ ? frame.address : 0};
    }

    // A function that may have inlined calls never gets a number, as each of its addresses does. So
    // only its frames pay for a second lookup.
    [[gnu::noinline]] const uint64_t* find_new_frame(const Location& frame, uint64_t* known) {
        const bool is_exact = exact_frames_ || (expands_frames_ && frame.symbol != nullptr &&
                                                session_.may_have_inlined_calls(*frame.binary));
        const std::array<uint64_t, 4> key = key_of(frame, is_exact);
        if (is_exact)
            known = frames_[key];
        if (known[0] != 0)
            return known;
        // One thread opens a binary's DWARF now, while the others have samples to count.
        if (expands_frames_ && is_exact && frame.symbol != nullptr && has_chains_ &&
            !shared_.binary_is_met[frame.binary->number].exchange(true))
            session_.frames_at(*frame.binary, frame.executing(), false);
        const bool is_picked = filter_.picks_code(frame);
        const auto [number, is_new] = shared_.frames[key];
        if (is_new)
            new_frames_.push_back(
                {{key[3], key[2], raw_frames_ ? frame.mapping : nullptr, frame.binary, frame.symbol,
                  frame.mode, DataKind::unknown, is_exact && frame.is_return},
                 number,
                 is_picked});
        known[0] = uint64_t{number} + 1;
        known[1] = is_picked || picks_inlined_call(frame) ? 1 : 0;
        return known;
    }

    // A filter by name decides which samples count, so it cannot wait for the expansion.
    [[gnu::noinline]] bool picks_inlined_call(Location frame) {
        if (!expands_frames_ || !picks_frames_ || !query_.selection.needs_symbols() ||
            frame.symbol == nullptr)
            return false;
        const auto sources = session_.frames_at(*frame.binary, frame.executing(), false);
        return std::ranges::any_of(sources, [&](const SourceFrame& source) {
            frame.symbol = source.function;
            return source.is_inlined && filter_.picks_code(frame);
        });
    }

    uint64_t of_tracepoint(const Sample& sample) override {
        text_ =
            sample.event->attr.type == PERF_TYPE_TRACEPOINT ? tracepoints_.text_of(sample) : "N/A";
        return number_of_text();
    }

    [[gnu::noinline]] uint64_t of_field(const Sample& sample, const SortKey& key) {
        const auto [known, is_new] = fields_.try_emplace({&key, sample.event});
        std::optional<std::string>& field = known->second;
        if (is_new)
            field =
                field_in_event(key.name, label_of(*sample.event, session_.recording().features));
        text_ = field ? tracepoints_.field_of(sample, *field).value_or("N/A") : "N/A";
        return number_of_text();
    }

    [[gnu::noinline]] const Symbol* parent_of(const Sample& sample) override {
        if (!parents_)
            parents_ = std::make_unique<ParentFinder>(session_, query_.key_options);
        return parents_->of(sample);
    }

    [[gnu::noinline]] uint64_t number_of_text() {
        const auto found = texts_.find(text_);
        return found != texts_.end() ? found->second : texts_[text_] = number_of_new_text();
    }

    uint64_t number_of_new_text() {
        std::vector<uint64_t> words(2 + text_.size() / sizeof(uint64_t));
        words[0] = text_.size();
        std::memcpy(&words[1], text_.data(), text_.size());
        const auto [number, is_new] = shared_.texts[words];
        if (is_new)
            new_texts_.emplace_back(number, text_);
        return number;
    }

    const TypedAccess& type_of(const Sample& sample, const Location& code,
                               const Location& data) override {
        return typer_.of(sample, code, data);
    }

    const Session& session_;
    const Query& query_;
    const std::vector<const SortKey*> keys_;
    const size_t sum_count_;
    const bool with_symbols_, with_code_, with_data_, with_variables_, with_physical_,
        picks_frames_, with_frames_, exact_frames_, expands_frames_, has_chains_, raw_frames_,
        leaves_some_out_, compares_;
    const CommonNames* const common_names_;
    SharedCounts& shared_;
    const Topology& topology_;
    Resolver resolver_;
    Filter filter_;
    TracepointPrinter tracepoints_;

    KeyTable table_;
    std::vector<EventTotals> totals_;
    // By the event's index. It is 1 if all its weights are 0, so that its rows still have shares.
    std::vector<uint8_t> least_weights_;
    const uint32_t first_traced_;
    // By the set of events, so that a record is added up once.
    std::vector<EventTotals> traced_totals_;
    unsigned traced_left_out_ = 0;
    uint64_t unresolved_addresses_ = 0;
    std::unique_ptr<AddressCounts::Writer> by_address_;
    KeyTable frames_{2};
    std::unordered_map<std::string, uint64_t> texts_;

    // The frames and texts that this worker was the first to meet.
    struct NewFrame {
        Location location;
        uint32_t number;
        bool is_picked;
    };
    std::vector<NewFrame> new_frames_;
    std::vector<std::pair<uint32_t, std::string>> new_texts_;
    CallStacks::Interner stacks_{shared_.stacks};
    std::vector<uint32_t> chain_;

    // Entries for `table_`, with room for one more.
    std::vector<uint64_t> pending_;
    size_t pending_size_ = 0;
    Location data_;
    std::string text_;
    AccessTyper typer_{session_};
    std::unique_ptr<ParentFinder> parents_;
    // The name of the field that a key has in an event.
    std::map<std::pair<const SortKey*, const RecordedEvent*>, std::optional<std::string>> fields_;
};

}  // namespace

Pending<SampleCounts> count_samples(Pass& pass, const Query& query,
                                    const std::shared_ptr<AddressCounts>& by_address) {
    const Session& session = pass.session();
    const unsigned jobs = session.options().read.jobs;
    const Selection& selection = query.selection;
    if ((query.any_key_is(SortKey::of_symbol) || query.call_graph) && !selection.filters() &&
        !selection.visibility && !selection.only_accesses && query.leaves_out_event.empty())
        pass.load_likely_symbols(query.call_graph || query.callers_have_rows() ? query.most_frames
                                                                               : 0);
    if (suits_symbol_counts(session, query))
        return count_by_symbol(pass, query);

    // The workers refer to these two, which live as long as the functions below.
    const auto own_query = std::make_shared<const Query>(query);
    const auto shared = std::make_shared<SharedCounts>(session, sums_needed(query), jobs);
    const auto workers = pass.add<CountingWorker>(
        [=, &session] {
            return std::make_unique<CountingWorker>(session, *own_query, by_address.get(), *shared);
        },
        needs_accesses(query));

    return [workers, shared, own_query, sum_count = sums_needed(query), jobs, &pass] {
        Workers<CountingWorker> finished = workers();
        SampleCounts counts = {
            ShardedTable(0, 1),
            sum_count,
            std::move(shared->stacks),
            std::vector<Location>(shared->frames.size()),
            std::vector<bool>(shared->frames.size()),
            std::vector<std::string>(shared->texts.size()),
            std::vector<EventTotals>(pass.session().recording().events.all().size()),
            pass.losses()};
        parallel_for(finished.size(), jobs,
                     [&](size_t i, unsigned) { finished[i]->finish(counts); });
        for (auto& worker : finished)
            std::exchange(worker, nullptr)->add_to(counts);
        counts.table = std::move(shared->table);
        counts.table.close();
        counts.stacks.close();
        if (own_query->expands_frames())
            expand_inlined_calls(counts, pass.session(), *own_query);
        return counts;
    };
}

}  // namespace perfx
