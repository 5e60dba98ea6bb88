// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/address_rows.h"

#include <cstring>
#include <queue>

#include "analysis/query/packed_rows.h"
#include "base/parallel.h"
#include "base/stages.h"

namespace perfx {
namespace {

// Drops the rows that will not be shown, so that they are neither sorted nor kept.
class RowLimits {
public:
    RowLimits(const Query& query, const ProfilesByEvent& events)
        : percent_limit_(query.percent_limit),
          most_rows_(query.most_rows),
          first_figure_(query.order[0].figure) {
        for (const auto& [event, profile] : events) {
            events_.resize(event + 1);
            events_[event].whole = profile->whole;
        }
    }

    bool drops_any() const { return percent_limit_ > 0 || keeps_only_best(); }

    // Returns those of the family's events in `set` that may show a row with these sums.
    uint32_t showing(uint32_t family, uint32_t set, uint64_t samples, uint64_t period) {
        for (uint32_t left = set; left != 0; left &= left - 1) {
            const auto bit = static_cast<uint32_t>(std::countr_zero(left));
            if (!may_show(events_[family + bit], samples, period))
                set &= ~(1U << bit);
        }
        return set;
    }

private:
    struct Event {
        uint64_t whole = 0;
        // The first figure of the best rows that this thread has seen, with the least on top.
        std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> best;
    };

    bool keeps_only_best() const { return most_rows_ != SIZE_MAX && first_figure_ != nullptr; }

    bool may_show(Event& event, uint64_t samples, uint64_t period) const {
        if (percent_limit_ > 0 && percent_of(period, event.whole) < percent_limit_)
            return false;
        if (!keeps_only_best())
            return true;
        const uint64_t figure = first_figure_->sum == sum::samples ? samples : period;
        // A row that ties with the last may yet come before it by its keys.
        if (event.best.size() > most_rows_ && figure <= event.best.top())
            return figure == event.best.top();
        event.best.push(figure);
        if (event.best.size() > most_rows_ + 1)
            event.best.pop();
        return true;
    }

    double percent_limit_;
    size_t most_rows_;
    const Figure* first_figure_;
    std::vector<Event> events_;
};

// One thread's way from a pile of entries to packed rows.
class PileAdder {
public:
    using Output = std::function<void(RecordWords rows)>;

    PileAdder(SumPiles& piles, const RowPacker& packer, RowLimits limits)
        : piles_(piles),
          packer_(packer),
          layout_(*packer.layout()),
          limits_(std::move(limits)),
          table_(layout_.width),
          rows_((batch_rows + most_events) * layout_.width) {}

    void add_up(size_t pile, const Output& output) {
        piles_.add_up(pile, std::cref(packer_), layout_.width, table_, [&] {
            with_width(layout_.width, [&](auto width) { pack_table(width, output); });
        });
    }

private:
    static constexpr size_t batch_rows = 128, most_events = 32;

    // The sums that some events of a family have under one key.
    struct Share {
        uint32_t set;
        uint64_t samples;
        uint64_t period;
    };

    template <typename Width>
    void pack_table(Width width, const Output& output) {
        const BitField samples = layout_.samples, period = layout_.period;
        const bool drops_any = limits_.drops_any();
        uint64_t* const rows = rows_.data();
        uint64_t* row = rows;
        const auto pack = [&](const uint64_t* key, Share share) {
            if (drops_any)
                share.set = limits_.showing(static_cast<uint32_t>(layout_.family.get(key)),
                                            share.set, share.samples, share.period);
            if (share.set == 0)
                return;
            copy_words(key, width, row);
            row[width - 1] |= share.set;
            samples.put_inverted(row, share.samples);
            period.put_inverted(row, share.period);
            row += width;
        };
        for (size_t i = 0; i < table_.size(); i++) {
            const uint64_t* const node = table_.node(i);
            const uint64_t* const sums = node + width;
            if (!SumTable::starts_list(sums[SumTable::tag]))
                continue;
            if (SumTable::next_in(sums[SumTable::tag]) == 0) [[likely]] {
                pack(node, share_in(sums));
            } else {
                divide_list(sums);
                for (const Share& share : shares_)
                    pack(node, share);
            }
            if (row >= rows + batch_rows * width)
                output({rows, std::exchange(row, rows)});
        }
        output({rows, row});
    }

    static Share share_in(const uint64_t* sums) {
        return {SumTable::tag_in(sums[SumTable::tag]), sums[SumTable::samples],
                sums[SumTable::period]};
    }

    // A key's nodes are for sets of events that overlap. This makes shares whose sets do not.
    [[gnu::noinline]] void divide_list(const uint64_t* sums) {
        shares_.assign(1, share_in(sums));
        while (const size_t next = SumTable::next_in(sums[SumTable::tag])) {
            sums = table_.node(next) + layout_.width;
            Share added = share_in(sums);
            for (size_t i = shares_.size(); i-- > 0;) {
                const Share old = shares_[i];
                const uint32_t both = old.set & added.set;
                if (both == 0)
                    continue;
                added.set ^= both;
                shares_[i] = {both, old.samples + added.samples, old.period + added.period};
                if (both != old.set)
                    shares_.push_back({old.set ^ both, old.samples, old.period});
            }
            if (added.set != 0)
                shares_.push_back(added);
        }
    }

    SumPiles& piles_;
    const RowPacker& packer_;
    const AddressLayout& layout_;
    RowLimits limits_;
    SumTable table_;
    std::vector<uint64_t> rows_;
    std::vector<Share> shares_;
};

// Adds up all the piles, and returns a sorter that holds their rows.
std::unique_ptr<RangeSorter> add_up_piles(AddressCounts& counts, const RowPacker& packer,
                                          const RowLimits& limits) {
    BlockStore& store = *counts.store;
    SumPiles& piles = counts.piles;
    const size_t width = packer.layout()->width;
    // A hash chose the rows of the first pile, so they are a fair sample of all.
    Pile sample(store);
    PileAdder(piles, packer, limits).add_up(0, [&](RecordWords rows) {
        for (size_t at = 0; at < rows.size(); at += width)
            copy_words(&rows[at], width, sample.extend(width));
    });
    auto sorter =
        std::make_unique<RangeSorter>(store, width, sample, sample.size() * piles.pile_count());

    struct Worker {
        Worker(PileAdder own_adder, RangeSorter& into)
            : adder(std::move(own_adder)), writer(into) {}

        PileAdder adder;
        RangeSorter::Writer writer;
    };
    std::vector<std::unique_ptr<Worker>> workers(store.budget().jobs);
    parallel_for(piles.pile_count(), store.budget().jobs, [&](size_t pile, unsigned thread) {
        if (!workers[thread])
            workers[thread] = std::make_unique<Worker>(PileAdder(piles, packer, limits), *sorter);
        Worker& worker = *workers[thread];
        const PileAdder::Output output = [&](RecordWords rows) { worker.writer.add(rows); };
        if (pile == 0)
            sample.drain(output);
        else
            worker.adder.add_up(pile, output);
    });
    parallel_for(workers.size(), store.budget().jobs, [&](size_t i, unsigned) {
        if (const std::unique_ptr<Worker> worker = std::move(workers[i]))
            worker->writer.finish();
    });
    return sorter;
}

}  // namespace

bool suits_address_rows(const Query& query) {
    const auto is_key = [](const Term& term) { return term.key != nullptr; };
    const auto suits = [](const Term& term) {
        return term.key != nullptr
                   ? !term.key->is(SortKey::summed) && !term.key->is(SortKey::of_payload)
                   : term.figure->sum <= sum::period;
    };
    const std::vector<Term>& order = query.order;
    const auto first_key = std::ranges::find_if(order, is_key);
    const bool figure_is_among_keys =
        std::any_of(std::find_if_not(first_key, order.end(), is_key), order.end(), is_key);
    return std::ranges::any_of(query.keys(),
                               [](const SortKey* key) { return key->bare != nullptr; }) &&
           std::ranges::all_of(order, suits) && !figure_is_among_keys && !query.call_graph &&
           !query.children && !query.key_options.comparable;
}

void fill_address_rows(AddressCounts& by_address, const Query& query, const SampleCounts& counts,
                       const ProfilesByEvent& events) {
    const RowPacker packer(by_address, query,
                           {query.key_options, by_address.session, counts.texts});
    const auto sorter = add_up_piles(by_address, packer, RowLimits(query, events));
    begin_stage("sort");
    sort_packed_rows(*sorter, by_address.store, packer.layout(), query.most_rows, events);
}

}  // namespace perfx
