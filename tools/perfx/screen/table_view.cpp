// SPDX-License-Identifier: GPL-2.0
#include "screen/table_view.h"

#include <algorithm>
#include <fmt/core.h>

#include "base/percent.h"
#include "base/short_names.h"
#include "base/text.h"
#include "base/text_width.h"
#include "screen/column_layout.h"
#include "table/number_text.h"

namespace perfx {
namespace {

bool is_shown_key(const Column& column) {
    return column.kind == Column::Kind::key && column.in_text;
}

std::string name_within(const std::string& name, size_t room) {
    constexpr size_t least_room = 12;
    return width_of(name) <= room || room < least_room ? name
                                                       : short_names({&name, 1}, room, "...")[0];
}

}  // namespace

void TableView::show(const Table& table, std::function<bool(const Column&)> holds_names) {
    table_ = &table;
    holds_names_ = std::move(holds_names);
    block_ = {};
    trees_.clear();
    find_matches();
    // A cursor that is at the top stays there, and one that has moved follows its row.
    constexpr size_t most_searched = 5000;
    const size_t below_top = cursor_.position - std::min(top_.position, cursor_.position);
    const auto is_at = [&](size_t position) {
        return position < size() && name_of(row_at(position)) == cursor_name_;
    };
    if (cursor_ != Place() && !is_at(cursor_.position)) {
        for (size_t position = 0; position < std::min(size(), most_searched); position++) {
            if (is_at(position)) {
                cursor_.position = position;
                break;
            }
        }
    }
    cursor_.position = std::min(cursor_.position, std::max<size_t>(size(), 1) - 1);
    cursor_.line =
        size() == 0 ? 0 : std::min(cursor_.line, tree_of(row_at(cursor_.position)).size());
    top_ = {top_.position == 0 ? 0 : cursor_.position - std::min(cursor_.position, below_top), 0};
}

std::optional<size_t> TableView::row() const {
    return size() > 0 ? std::optional(row_at(cursor_.position)) : std::nullopt;
}

const RowBlock& TableView::block_of(size_t row) {
    constexpr size_t block_size = 256;
    if (const size_t first = row - row % block_size; row < block_.first || row >= block_.end)
        table_->read(first, first + block_size, block_);
    return block_;
}

std::string TableView::name_of(size_t row) {
    std::string name;
    for (const Column& column : table_->columns) {
        if (is_shown_key(column))
            name += text_at(column, row) + '\t';
    }
    return name;
}

std::string TableView::text_at(const Column& column, size_t row) {
    const RowBlock& block = block_of(row);
    if (column.kind == Column::Kind::key)
        return printable(block.any_cell(column, row).text);
    const Number& number = block.number(column, row);
    return number.index() == 0 ? "" : std::string(trim(number_text(column.kind, number)));
}

// Each distinct cell is compared once.
void TableView::find_matches() {
    matches_.reset();
    if (search_.empty())
        return;
    const std::string wanted = to_lower(search_);
    const auto has_it = [&](const std::string& text) {
        return to_lower(text).find(wanted) != std::string::npos;
    };
    const bool may_be_address = wanted.find_first_not_of("0123456789abcdefx") == std::string::npos;
    std::vector<std::pair<const Column*, std::vector<bool>>> keys;
    for (const Column& column : table_->columns) {
        if (!is_shown_key(column))
            continue;
        std::vector<bool>& hits = keys.emplace_back(&column, std::vector<bool>()).second;
        for (const Cell& cell : column.cells)
            hits.push_back(has_it(cell.text));
    }
    std::vector<size_t> rows;
    table_->for_each_row([&](const RowBlock& block, size_t row) {
        if (std::ranges::any_of(keys, [&](const auto& key) {
                const BareAddress* address = block.bare(*key.first, row);
                return address != nullptr ? may_be_address && has_it(address->cell().text)
                                          : key.second[block.cell_index(*key.first, row)];
            }))
            rows.push_back(row);
    });
    matches_ = std::move(rows);
}

void TableView::set_search(std::string text) {
    search_ = std::move(text);
    find_matches();
    cursor_ = top_ = {};
}

void TableView::go_to(size_t row) {
    set_search({});
    cursor_ = {row, 0};
    is_centered_ = true;
}

void TableView::shift_columns(long steps) {
    const long keys = std::ranges::count_if(table_->columns, is_shown_key);
    skipped_keys_ = static_cast<size_t>(
        std::clamp(static_cast<long>(skipped_keys_) + steps, 0L, std::max(keys, 1L) - 1));
}

bool TableView::has_tree(size_t row) const {
    const CallGraphs* graphs = table_->call_graphs.get();
    return graphs != nullptr && graphs->graph_of_row[row] != CallGraphs::no_graph;
}

TableView::Fold TableView::fold_of(const std::string& path, Fold above) const {
    const auto found = folds_.find(path);
    return found != folds_.end() ? found->second : above == Fold::all_open ? above : Fold::closed;
}

const std::vector<TableView::TreeLine>& TableView::tree_of(size_t row) {
    constexpr size_t most_kept = 4096;
    if (trees_.size() > most_kept)
        trees_.clear();
    const auto [tree, is_new] = trees_.try_emplace(row);
    if (!is_new || !has_tree(row))
        return tree->second;
    const CallGraphs& graphs = *table_->call_graphs;
    const std::string name = name_of(row);
    if (const Fold fold = fold_of(name, usual_fold_); fold != Fold::closed)
        add_branches(call_tree(graphs.of_row(row), graphs.style, table_->whole), name, fold, 0,
                     tree->second);
    return tree->second;
}

// As in perf, a run's first frame hides the rest of the run too. A branch that is alone has nothing
// to choose from, and opens with what is above it.
void TableView::add_branches(const CallNode& node, const std::string& path, Fold fold, size_t depth,
                             std::vector<TreeLine>& lines) const {
    const CallGraphs& graphs = *table_->call_graphs;
    const bool is_relative = graphs.style.form == CallGraphStyle::Form::fractal;
    for (const CallNode& child : node.children) {
        const Chain& run = child.run;
        const std::string own = path + '\n' + (*graphs.labels)[run.frames[0]];
        const Fold own_fold =
            node.children.size() == 1 && !folds_.contains(own) ? fold : fold_of(own, fold);
        const bool has_more = run.frames.size() > 1 || !child.children.empty();
        const double share =
            percent_of(run.period, is_relative ? node.deeper_period : table_->whole);
        using enum CallGraphStyle::Measure;
        lines.push_back(
            {has_more ? own : "", own_fold != Fold::closed, depth,
             graphs.style.measure == percent
                 ? fmt::format("{:.2f}%", share)
                 : std::to_string(graphs.style.measure == count ? run.samples : run.period),
             share, run.frames[0]});
        if (own_fold == Fold::closed)
            continue;
        for (const uint32_t frame : run.frames.subspan(1))
            lines.push_back({"", false, depth + 1, "", 0, frame});
        add_branches(child, own, own_fold, depth + 1, lines);
    }
}

void TableView::set_fold(const std::string& path, Fold how) {
    std::erase_if(folds_, [&](const auto& entry) { return entry.first.starts_with(path + '\n'); });
    folds_[path] = how;
    trees_.clear();
}

bool TableView::toggle(Fold how) {
    const auto own = row();
    if (!own || !has_tree(*own))
        return false;
    if (cursor_.line == 0) {
        const std::string name = name_of(*own);
        const bool was_closed = fold_of(name, usual_fold_) == Fold::closed;
        set_fold(name, was_closed ? how : Fold::closed);
        return !was_closed || !tree_of(*own).empty();
    }
    const TreeLine line = tree_of(*own)[cursor_.line - 1];
    if (!line.path.empty())
        set_fold(line.path, line.is_open ? Fold::closed : how);
    return !line.path.empty();
}

void TableView::close_row() {
    if (const auto own = row())
        set_fold(name_of(*own), Fold::closed);
    cursor_.line = 0;
}

void TableView::fold_all(Fold how) {
    usual_fold_ = how;
    folds_.clear();
    trees_.clear();
    cursor_.line = 0;
}

bool TableView::step(Place& place, bool forward) {
    if (forward && place.line < tree_of(row_at(place.position)).size())
        place.line++;
    else if (forward && place.position + 1 < size())
        place = {place.position + 1, 0};
    else if (!forward && place.line > 0)
        place.line--;
    else if (!forward && place.position > 0)
        place = {place.position - 1, tree_of(row_at(place.position - 1)).size()};
    else
        return false;
    return true;
}

void TableView::move(long steps) {
    if (size() == 0)
        return;
    if (std::abs(steps) == INT32_MAX) {
        cursor_ = steps < 0 ? Place() : Place{size() - 1, tree_of(row_at(size() - 1)).size()};
        return;
    }
    for (long left = std::abs(steps); left > 0 && step(cursor_, steps > 0); left--) {
    }
}

void TableView::scroll_to_cursor(size_t lines) {
    const auto is_before = [](const Place& a, const Place& b) {
        return std::pair(a.position, a.line) < std::pair(b.position, b.line);
    };
    top_.line = std::min(top_.line, tree_of(row_at(top_.position)).size());
    const bool is_centered = std::exchange(is_centered_, false);
    Place earliest = cursor_;
    for (size_t above = 1; above < (is_centered ? lines / 2 : lines) && step(earliest, false);
         above++) {
    }
    if (is_centered || is_before(top_, earliest))
        top_ = earliest;
    else if (is_before(cursor_, top_))
        top_ = cursor_;
}

ScreenLine TableView::tree_line(const TreeLine& line, size_t width) const {
    // A deep branch must leave room for its name.
    const std::string start =
        fmt::format("{:{}}{} {}{}", "", std::min(3 + 3 * line.depth, width / 2),
                    line.path.empty() ? ' '
                    : line.is_open    ? '-'
                                      : '+',
                    line.amount, line.amount.empty() ? "" : " ");
    return {start + name_within(printable((*table_->call_graphs->labels)[line.frame]),
                                width - std::min(width, start.size())),
            ScreenLine::Look::plain, line.share, start.size()};
}

std::vector<ScreenLine> TableView::draw(size_t width, size_t height, bool has_cursor) {
    std::vector<Place> places;
    if (size() > 0 && height > 1) {
        scroll_to_cursor(height - 1);
        cursor_name_ = name_of(row_at(cursor_.position));
        places.push_back(top_);
        for (Place place = top_; places.size() + 1 < height && step(place, true);)
            places.push_back(place);
    }

    const std::string margin(table_->call_graphs ? 2 : 0, ' ');
    size_t keys = 0;
    const auto widest = [&](const Column& column) -> std::optional<size_t> {
        if (is_shown_key(column) && keys++ < skipped_keys_)
            return std::nullopt;
        size_t& most = widths_[column.name];
        for (const Place& place : places)
            most = std::max(most, width_of(text_at(column, row_at(place.position))));
        return most;
    };
    const ColumnLayout layout(table_->columns, widest, width + 1 - std::min(width, margin.size()));
    const auto share = std::ranges::find_if(table_->columns, &Column::in_text);
    const bool has_share = share != table_->columns.end() && share->kind == Column::Kind::percent;

    std::vector<ScreenLine> lines = {{margin + layout.heading(), ScreenLine::Look::heading}};
    for (const Place& place : places) {
        const size_t row = row_at(place.position);
        if (place.line > 0) {
            lines.push_back(tree_line(tree_of(row)[place.line - 1], width));
        } else {
            const std::string text = layout.line([&](const Column& column, size_t room) {
                const std::string whole = text_at(column, row);
                return holds_names_ && holds_names_(column) ? name_within(whole, room) : whole;
            });
            lines.push_back({(!has_tree(row)         ? margin
                              : tree_of(row).empty() ? "+ "
                                                     : "- ") +
                             text});
            if (has_share) {
                lines.back().share = as_double(block_of(row).number(*share, row)).value_or(0);
                lines.back().share_width = lines.back().text.find('%') + 1;
            }
        }
        if (has_cursor && place == cursor_)
            lines.back().look = ScreenLine::Look::selected;
    }
    return lines;
}

}  // namespace perfx
