// SPDX-License-Identifier: GPL-2.0
#include "analysis/merge/profile_merger.h"

#include <numeric>

#include "analysis/merge/code_identity.h"
#include "analysis/query/key_column.h"
#include "analysis/query/key_rows.h"
#include "base/progress.h"

namespace perfx {
namespace {

// The cell of an address has its binary's number above its mode. A merged one has lost its session,
// so it has this in their place, and then a digest.
constexpr uint32_t merged_cell_mark = 0xff;

const Binary* binary_of_cell(const Cell& cell, const Session& session) {
    const uint32_t number = cell.identity.first >> 8;
    return number != 0 ? &session.history().binaries().numbered(number) : nullptr;
}

}  // namespace

uint64_t code_digest_of(const Cell& cell, const SortKey& key, const Session& session) {
    if (key.name != "symbol")
        return 0;
    if (cell.identity.first == merged_cell_mark)
        return cell.identity.second;
    const Binary* binary = binary_of_cell(cell, session);
    return binary != nullptr
               ? code_digest(*binary, session.symbol_at(*binary, cell.identity.second))
               : 0;
}

// One key's cells in all recordings.
class MergedColumn {
public:
    explicit MergedColumn(const SortKey& key) : key_(key) {}

    uint32_t number_of(Cell cell, const Session& session) {
        std::string name = cell.text;
        if (const Binary* binary = binary_of_cell(cell, session)) {
            const Symbol* function =
                key_.name == "symbol" ? session.symbol_at(*binary, cell.identity.second) : nullptr;
            name += '\n' + code_identity(*binary, function);
            cell.identity = {merged_cell_mark, code_digest(*binary, function)};
        }
        const auto [known, is_new] = numbers_.try_emplace(std::move(name), cells_.size());
        if (is_new)
            cells_.push_back(std::move(cell));
        return known->second;
    }

    // Returns the cells in order, and replaces each number with an index into those.
    std::vector<Cell> sort(std::span<uint32_t> numbers) {
        std::vector<std::pair<const std::string*, uint32_t>> order;
        order.reserve(cells_.size());
        for (const auto& [name, number] : numbers_)
            order.emplace_back(&name, number);
        std::sort(order.begin(), order.end(), [&](const auto& a, const auto& b) {
            return std::tie(cells_[a.second].value, *a.first) <
                   std::tie(cells_[b.second].value, *b.first);
        });
        if (key_.is(SortKey::largest_first))
            std::ranges::reverse(order);
        std::vector<Cell> sorted;
        std::vector<uint32_t> indexes(cells_.size());
        for (const auto& [name, number] : order) {
            indexes[number] = static_cast<uint32_t>(sorted.size());
            sorted.push_back(std::move(cells_[number]));
        }
        for (uint32_t& number : numbers)
            number = indexes[number];
        return sorted;
    }

private:
    const SortKey& key_;
    std::unordered_map<std::string, uint32_t> numbers_;
    std::vector<Cell> cells_;
};

// The call chains of one event in all recordings.
class MergedChains {
public:
    // `rows` has the merged row of each of the graphs' rows, or no_index.
    void add(const CallGraphs& graphs, std::span<const uint32_t> rows) {
        std::vector<uint32_t> labels(graphs.labels->size(), no_index);
        for (const CallGraphs::Part& part : graphs.parts) {
            std::vector<uint32_t> chains(part.chains.size(), no_index);
            for (size_t row = 0; row < rows.size(); row++) {
                const uint32_t graph = graphs.graph_of_row[row];
                if (rows[row] == no_index || graph == CallGraphs::no_graph)
                    continue;
                for (uint32_t i = part.starts[graph]; i < part.starts[graph + 1]; i++) {
                    const auto [chain, first_frame] = part.credits[i];
                    if (chains[chain] == no_index)
                        chains[chain] = copy(part.chains[chain], *graphs.labels, labels);
                    credits_.push_back({rows[row], {chains[chain], first_frame}});
                }
            }
        }
    }

    // `order` has the merged rows that are shown, out of `row_count`.
    std::shared_ptr<CallGraphs> finish(const CallGraphStyle& style, std::span<const uint32_t> order,
                                       size_t row_count) {
        auto graphs = std::make_shared<CallGraphs>();
        graphs->style = style;
        graphs->graph_of_row.assign(order.begin(), order.end());
        // Branches of equal size are in the order of their labels.
        auto labels = std::make_shared<std::vector<std::string>>();
        std::vector<uint32_t> ranks(labels_.size());
        for (const auto& [text, number] : labels_) {
            ranks[number] = static_cast<uint32_t>(labels->size());
            labels->push_back(text);
        }
        graphs->labels = std::move(labels);

        CallGraphs::Part& part = graphs->parts.emplace_back();
        part.frames = std::move(frames_);
        for (uint32_t& frame : part.frames)
            frame = ranks[frame];
        for (const StoredChain& chain : chains_)
            part.chains.push_back({std::span(part.frames).subspan(chain.start, chain.size),
                                   chain.samples, chain.period});
        std::ranges::stable_sort(credits_, {}, &RowCredit::row);
        part.starts.resize(row_count + 1);
        for (const RowCredit& each : credits_) {
            part.credits.push_back(each.credit);
            part.starts[each.row + 1]++;
        }
        std::partial_sum(part.starts.begin(), part.starts.end(), part.starts.begin());
        return graphs;
    }

private:
    struct StoredChain {
        size_t start, size;
        uint64_t samples, period;
    };
    struct RowCredit {
        uint32_t row;
        CallGraphs::Credit credit;
    };

    uint32_t copy(const Chain& chain, const std::vector<std::string>& texts,
                  std::vector<uint32_t>& labels) {
        chains_.push_back({frames_.size(), chain.frames.size(), chain.samples, chain.period});
        for (const uint32_t frame : chain.frames) {
            if (labels[frame] == no_index)
                labels[frame] = labels_.try_emplace(texts[frame], labels_.size()).first->second;
            frames_.push_back(labels[frame]);
        }
        return static_cast<uint32_t>(chains_.size() - 1);
    }

    std::map<std::string, uint32_t> labels_;
    std::vector<uint32_t> frames_;
    std::vector<StoredChain> chains_;
    std::vector<RowCredit> credits_;
};

namespace {

// The query for one recording: with the zooms' keys last, and with every row.
Query widened(Query query, const std::vector<Zoom>& zooms) {
    for (const Zoom& zoom : zooms) {
        if (std::ranges::count(query.order, zoom.term.key, &Term::key) == 0)
            query.order.push_back(zoom.term);
    }
    query.is_to_be_merged = true;
    query.percent_limit = 0;
    query.most_rows = SIZE_MAX;
    if (query.call_graph)
        query.call_graph->least_percent = 0;
    return query;
}

// A sample is in the row of each of its callers, so the rows do not add up to the zoomed samples.
// By the zooms' keys alone, one row has them all.
Query by_zooms_alone(Query query, const std::vector<Zoom>& zooms) {
    query.order.clear();
    query.call_graph.reset();
    return widened(std::move(query), zooms);
}

}  // namespace

class ProfileMerger::MergedEvent {
public:
    MergedEvent(std::string name, const Query& query, const std::vector<Zoom>& zooms)
        : query_(query), zooms_(zooms), keys_(query.keys()) {
        merged_.event = std::move(name);
        columns_.reserve(keys_.size());
        for (const SortKey* key : keys_)
            columns_.emplace_back(*key);
    }

    const std::string& name() const { return merged_.event; }

    // `keys` are those of the profile.
    void add(const EventProfile& profile, const std::vector<const SortKey*>& keys,
             const Session& session) {
        std::vector<std::vector<uint32_t>> known;
        known.reserve(profile.keys.size());
        for (const KeyCells& cells : profile.keys)
            known.emplace_back(cells.distinct.size(), no_index);
        std::vector<uint32_t> rows;
        for_each_row(profile, [&](const SourceRow& row) {
            rows.push_back(is_in_zooms(row, keys, session) ? add_row(row, known, session)
                                                           : no_index);
        });
        merged_.totals += profile.totals;
        merged_.whole += profile.whole;
        if (profile.call_graphs)
            chains_.add(*profile.call_graphs, rows);
    }

    // No sample may be in two of the profile's rows that are in the zooms.
    void count_zoomed(const EventProfile& profile, const std::vector<const SortKey*>& keys,
                      const Session& session) {
        for_each_row(profile, [&](const SourceRow& row) {
            if (!is_in_zooms(row, keys, session))
                return;
            zoomed_samples_ += std::max(row.sums[sum::samples], row.sums[sum::children_samples]);
            zoomed_period_ += std::max(row.sums[sum::period], row.sums[sum::children_period]);
        });
    }

    EventProfile finish() {
        if (!zooms_.empty()) {
            merged_.totals.picked_samples = zoomed_samples_;
            merged_.totals.picked_period = zoomed_period_;
            merged_.whole = query_.relative ? zoomed_period_ : merged_.whole;
        }
        for (size_t i = 0; i < keys_.size(); i++)
            merged_.keys.push_back({columns_[i].sort(cells_[i])});
        const std::vector<uint32_t> order = sorted_rows();
        const auto stored = std::make_shared<KeyRows>();
        stored->sums.resize(order.size());
        stored->cells.assign(keys_.size(), std::vector<uint32_t>(order.size()));
        for (size_t place = 0; place < order.size(); place++) {
            stored->sums[place] = sums_[order[place]];
            for (size_t i = 0; i < keys_.size(); i++)
                stored->cells[i][place] = cells_[i][order[place]];
        }
        for (size_t i = 0; i < keys_.size(); i++) {
            if (keys_[i]->is(SortKey::summed))
                multiply_by_samples(merged_.keys[i].distinct, stored->cells[i], stored->sums);
            else
                drop_unused_cells(merged_.keys[i].distinct, stored->cells[i]);
        }
        merged_.rows = stored;
        if (query_.call_graph)
            merged_.call_graphs = chains_.finish(*query_.call_graph, order, sums_.size());
        return std::move(merged_);
    }

private:
    struct SourceRow {
        Cell cell(size_t key) const {
            const BareAddress* bare = values[key].bare_at(index);
            return bare != nullptr ? bare->cell()
                                   : profile.keys[key].distinct[values[key].cells[index]];
        }

        const EventProfile& profile;
        const std::vector<ColumnValues>& values;
        size_t index;
        const Sums& sums;
    };

    template <typename Visit>
    static void for_each_row(const EventProfile& profile, const Visit& visit) {
        constexpr size_t block = 4096;
        std::vector<Sums> sums;
        std::vector<ColumnValues> values(profile.keys.size());
        for (size_t first = 0; first < profile.rows->size(); first += block) {
            ProgressWatch::throw_if_cancelled();
            sums.resize(std::min(block, profile.rows->size() - first));
            profile.rows->read(first, sums, values);
            for (size_t i = 0; i < sums.size(); i++)
                visit(SourceRow{profile, values, i, sums[i]});
        }
    }

    bool is_in_zooms(const SourceRow& row, const std::vector<const SortKey*>& keys,
                     const Session& session) const {
        return std::ranges::all_of(zooms_, [&](const Zoom& zoom) {
            const auto key = std::ranges::find(keys, zoom.term.key) - keys.begin();
            const Cell cell = row.cell(static_cast<size_t>(key));
            return cell.text == zoom.text &&
                   (zoom.digest == 0 ||
                    zoom.digest == code_digest_of(cell, *zoom.term.key, session));
        });
    }

    uint32_t add_row(const SourceRow& row, std::vector<std::vector<uint32_t>>& known,
                     const Session& session) {
        // A query can have no keys, and a table's key must have a word.
        words_.assign(keys_.size() + 1, 0);
        for (size_t i = 0; i < keys_.size(); i++) {
            uint32_t unshared = no_index;
            uint32_t& number = row.values[i].bare_at(row.index) != nullptr
                                   ? unshared
                                   : known[i][row.values[i].cells[row.index]];
            if (number == no_index)
                number = columns_[i].number_of(row.cell(i), session);
            words_[i] = number;
        }
        const auto [number, is_new] = rows_[words_];
        for (size_t i = 0; is_new && i < keys_.size(); i++)
            cells_[i].push_back(static_cast<uint32_t>(words_[i]));
        Sums& sums = is_new ? sums_.emplace_back() : sums_[number];
        for (size_t i = 0; i < sum::count; i++)
            sums[i] += row.sums[i];
        return number;
    }

    std::vector<uint32_t> sorted_rows() const {
        std::vector<uint32_t> order;
        for (uint32_t row = 0; row < sums_.size(); row++) {
            const uint64_t period =
                std::max(sums_[row][sum::period], sums_[row][sum::children_period]);
            if (percent_of(period, merged_.whole) >= query_.percent_limit)
                order.push_back(row);
        }
        std::ranges::sort(order, [&](uint32_t a, uint32_t b) {
            size_t key = 0;
            for (const Term& term : query_.order) {
                const uint64_t first = rank_of(term, key, a), second = rank_of(term, key, b);
                if (first != second)
                    return first < second;
                key += term.key != nullptr ? 1 : 0;
            }
            return false;
        });
        order.resize(std::min(order.size(), query_.most_rows));
        return order;
    }

    uint64_t rank_of(const Term& term, size_t key, uint32_t row) const {
        return term.key != nullptr ? cells_[key][row] : rank_by_figure(*term.figure, sums_[row]);
    }

    const Query& query_;
    const std::vector<Zoom>& zooms_;
    const std::vector<const SortKey*> keys_;
    EventProfile merged_;
    std::vector<MergedColumn> columns_;
    KeyNumbers rows_;
    // By the row's number. The cells are by key first.
    std::vector<Sums> sums_;
    std::vector<std::vector<uint32_t>> cells_{keys_.size()};
    MergedChains chains_;
    std::vector<uint64_t> words_;
    uint64_t zoomed_samples_ = 0, zoomed_period_ = 0;
};

ProfileMerger::ProfileMerger(Query query, std::vector<Zoom> zooms)
    : query_(std::move(query)), zooms_(std::move(zooms)) {}

ProfileMerger::~ProfileMerger() = default;

Losses ProfileMerger::add(Pass& pass) {
    const Query query = widened(query_, zooms_);
    const Query whole_query = by_zooms_alone(query_, zooms_);
    const Pending<Profile> pending = make_profile(pass, query);
    const std::optional<Profile> whole = !zooms_.empty() && query.callers_have_rows()
                                             ? std::optional(make_profile(pass, whole_query)())
                                             : std::nullopt;
    const Profile profile = pending();
    // Two events of one recording can have the same name.
    std::set<const MergedEvent*> taken;
    for (size_t i = 0; i < profile.events.size(); i++) {
        const EventProfile& event = profile.events[i];
        auto merged = std::ranges::find_if(events_, [&](const auto& known) {
            return known->name() == event.event && !taken.contains(known.get());
        });
        if (merged == events_.end())
            merged =
                events_.insert(merged, std::make_unique<MergedEvent>(event.event, query_, zooms_));
        taken.insert(merged->get());
        (*merged)->add(event, query.keys(), pass.session());
        if (whole)
            (*merged)->count_zoomed(whole->events.at(i), whole_query.keys(), pass.session());
        else if (!zooms_.empty())
            (*merged)->count_zoomed(event, query.keys(), pass.session());
    }
    whole_.losses.add_all(profile.losses);
    whole_.non_accesses += profile.non_accesses;
    return profile.losses;
}

Profile ProfileMerger::finish() {
    for (const auto& event : events_)
        whole_.events.push_back(event->finish());
    return std::move(whole_);
}

}  // namespace perfx
