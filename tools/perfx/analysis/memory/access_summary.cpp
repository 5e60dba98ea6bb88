// SPDX-License-Identifier: GPL-2.0
#include "analysis/memory/access_summary.h"

#include <fmt/format.h>
#include <numeric>

#include "analysis/memory/access_counts.h"
#include "analysis/query/counts.h"
#include "analysis/query/key_column.h"
#include "model/data_source.h"

namespace perfx {
namespace {

using Row = AccessSummary::Row;

// A word for the data source, and one for SPE's own number.
void access_words(const Point& point, uint64_t* out) {
    out[0] = point.sample.data_src;
    out[1] = point.sample.raw_source;
}

bool has(uint64_t source, uint64_t bits, int shift) {
    return (source >> shift & bits) != 0;
}

Cell level_cell(const Naming& naming, const KeyWords& words) {
    const uint64_t source = words[0];
    std::string name = has(source, PERF_MEM_OP_STORE, PERF_MEM_OP_SHIFT)  ? "store"
                       : has(source, PERF_MEM_OP_LOAD, PERF_MEM_OP_SHIFT) ? "load"
                                                                          : "other";
    const std::string level = data_source::level_by_node(source);
    if (tally::is_remote(source) && !level.starts_with("Remote"))
        name += ", remote";
    if (level != "N/A")
        name += ", " + level;
    if (has(source, PERF_MEM_SNOOP_HITM, PERF_MEM_SNOOP_SHIFT))
        name += ", HITM";
    else if (has(source, PERF_MEM_SNOOPX_PEER, PERF_MEM_SNOOPX_SHIFT))
        name += ", peer";
    const auto& trace = naming.session.spe();
    if (trace && words[1] != 0 && !trace->knows_its_cores())
        name += fmt::format(", source {}", words[1] - 1);
    return {name, name};
}

Cell tlb_cell(const Naming&, const KeyWords& words) {
    const uint64_t source = words[0];
    const std::string name = has(source, PERF_MEM_TLB_MISS, PERF_MEM_TLB_SHIFT) ? "miss" : "";
    return {name, name};
}

Cell remote_cell(const Naming&, const KeyWords& words) {
    const std::string name = tally::is_remote(words[0]) ? "remote" : "local or cached";
    return {name, name};
}

constexpr SortKey key_with(Cell (*cell)(const Naming&, const KeyWords&)) {
    return {"", "", 0, PERF_SAMPLE_DATA_SRC, SortKey::merged_by_name, 2, access_words, cell};
}

constexpr SortKey level_key = key_with(level_cell), tlb_key = key_with(tlb_cell),
                  remote_key = key_with(remote_cell);

// One way to divide the accesses.
class Division {
public:
    // The key's words start at `word` in an entry.
    Division(std::string_view group, const SortKey& key, size_t word, size_t most_rows,
             const Naming& naming)
        : group_(group), word_(word), most_rows_(most_rows), column_(key, naming) {}

    void add(KeyTable::Key key, uint64_t latency, uint64_t samples, uint64_t weight) {
        const uint32_t number = column_.number_of(&key[word_]);
        if (number == rows_.size())
            rows_.push_back({group_, {}});
        rows_[number].samples += samples;
        rows_[number].weight += weight;
        *latencies_[std::array<uint64_t, 2>{number, latency}] += samples;
    }

    void finish(bool keeps_the_rest, std::vector<Row>& out) {
        std::vector<uint32_t> indexes(rows_.size()), order(rows_.size());
        std::iota(indexes.begin(), indexes.end(), 0);
        order = indexes;
        const std::vector<Cell> cells = column_.name_and_sort(indexes, 1);
        std::erase_if(order, [&](uint32_t row) { return cells[indexes[row]].text.empty(); });
        // Among the rows that have no latency, the most frequent come first.
        std::ranges::sort(order, {}, [&](uint32_t row) {
            const Row& own = rows_[row];
            return std::tuple(~own.weight, own.weight == 0 ? ~own.samples : 0, indexes[row]);
        });

        std::vector<std::optional<size_t>> shown(rows_.size());
        for (size_t i = 0; i < order.size() && (i < most_rows_ || keeps_the_rest); i++) {
            const Cell& cell = cells[indexes[order[i]]];
            const auto* name = std::get_if<std::string>(&cell.value);
            if (i < most_rows_)
                out.push_back({group_, name != nullptr ? *name : cell.text});
            else
                out.back().name = "all others";
            out.back().samples += rows_[order[i]].samples;
            out.back().weight += rows_[order[i]].weight;
            shown[order[i]] = out.size() - 1;
        }
        latencies_.for_each([&](KeyTable::Key key, const uint64_t* samples) {
            if (const auto row = shown[key[0]])
                out[*row].latencies[key[1]] += *samples;
        });
    }

private:
    std::string_view group_;
    size_t word_;
    size_t most_rows_;
    KeyColumn column_;
    std::vector<Row> rows_;
    KeyTable latencies_{1};
};

// Only the events that say most about accesses count: a page fault is none beside a load.
int rank_of(const RecordedEvent& event) {
    // An SPE record is a sample of several events, and of `memory` if it is an access.
    if (event.is_decoded())
        return event.name == "memory" ? 4 : 0;
    if (!event.takes_samples() || !event.has(PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC))
        return 0;
    return has_latencies(event) && event.attr.type != PERF_TYPE_HARDWARE ? 3
           : event.times_accesses()                                      ? 2
                                                                         : 1;
}

AccessSummary summary_from(const SampleCounts& counts, const Session& session, const Query& query,
                           bool has_nodes, bool is_timed) {
    // Of each key, in an entry.
    std::vector<size_t> words = {1};
    for (const SortKey* key : query.keys())
        words.push_back(words.back() + key->word_count);
    const Naming naming = {query.key_options, session, counts.texts};
    std::array divisions = {
        is_timed ? Division("access", *term_named("access", false).key, words[1], 8, naming)
                 : Division("level", level_key, words[1], 8, naming),
        Division("tlb", tlb_key, words[1], 1, naming),
        has_nodes ? Division("node", *query.order[4].key, words[4], 4, naming)
                  : Division("node", remote_key, words[1], 2, naming),
        Division("code", *query.order[2].key, words[2], 4, naming),
        Division("data", *query.order[3].key, words[3], 4, naming)};

    AccessSummary summary;
    counts.table.for_each([&](KeyTable::Key key, const uint64_t*) {
        summary.has_latencies |= !is_timed && key[words[0]] != 0;
    });
    counts.table.for_each([&](KeyTable::Key key, const uint64_t* sums) {
        const uint64_t latency = key[words[0]], source = key[words[1]];
        summary.samples += sums[sum::samples];
        // Beside loads that have latencies, stores that have none add no cycles.
        const uint64_t weight =
            summary.has_latencies ? latency * sums[sum::samples] : sums[sum::period];
        summary.weight += weight;
        // A timed update in memory counts as a store.
        const bool stores = has(source, PERF_MEM_OP_STORE, PERF_MEM_OP_SHIFT);
        const bool loads =
            has(source, PERF_MEM_OP_LOAD, PERF_MEM_OP_SHIFT) && !(is_timed && stores);
        summary.loads += loads ? sums[sum::samples] : 0;
        summary.stores += stores ? sums[sum::samples] : 0;
        for (Division& division : divisions)
            division.add(key, latency, sums[sum::samples], weight);
    });
    // Page faults and watchpoints say nothing of levels.
    const size_t first = summary.loads + summary.stores > 0 ? 0 : has_nodes ? 2 : 3;
    for (size_t i = first; i < divisions.size(); i++) {
        // A clock does not tell which node served an access.
        if (i != 2 || has_nodes || !is_timed)
            divisions[i].finish(i == 0, summary.rows);
    }
    summary.losses = counts.losses;
    summary.non_accesses = counts.non_accesses;
    return summary;
}

}  // namespace

uint64_t AccessSummary::Row::percentile(unsigned percent) const {
    uint64_t seen = 0;
    for (const auto& [latency, count] : latencies) {
        if ((seen += count) * 100 >= samples * percent)
            return latency;
    }
    return 0;
}

Pending<AccessSummary> summarize_accesses(Pass& pass, const Selection& selection) {
    const Session& session = pass.session();
    const Recording& recording = session.recording();
    const std::vector<RecordedEvent>& events = recording.events.all();
    const bool has_nodes = records_field(recording, PERF_SAMPLE_PHYS_ADDR) &&
                           session.topology().knows_memory_nodes() &&
                           session.topology().knows_cpu_nodes();
    Query query;
    query.selection = selection;
    query.selection.only_accesses = true;
    query.by_weight = true;
    query.order = {term_named("local_weight", false),
                   {&level_key, nullptr, ""},
                   term_named("sym", false),
                   term_named("variable", false)};
    if (has_nodes)
        query.order.push_back(term_named("locality", false));
    const int best = std::max(rank_of(std::ranges::max(events, {}, rank_of)), 1);
    for (const RecordedEvent& event : events)
        query.leaves_out_event.push_back(rank_of(event) < best);
    const bool is_timed = std::ranges::max(events, {}, rank_of).times_accesses();
    return [counts = count_samples(pass, query), &session, query, has_nodes, is_timed] {
        return summary_from(counts(), session, query, has_nodes, is_timed);
    };
}

}  // namespace perfx
