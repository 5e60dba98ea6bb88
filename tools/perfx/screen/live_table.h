// SPDX-License-Identifier: GPL-2.0
// The screens, on ncurses. This folder knows nothing of recordings or kernels.
//
// A view turns tables and the user's keys into lines of text, and LiveScreen puts those on the
// terminal. `irqtop` and `iommutop` make a LiveTable for each interval, which ScreenView shows. The
// other view is the Browser (browser.h), whose rows lead to further pages.
#pragma once

#include "table/json.h"
#include "table/table.h"

namespace perfx {

// A column, or one figure of the whole interval, as a monitoring system knows it.
struct LiveMetric {
    // Added up over the intervals if it ends in _total.
    std::string name;
    std::string_view help;
    std::string column = {};
    // How many of the column's units make one of the metric's.
    double per_unit = 1;
    // Without a column.
    std::optional<double> value = {};
    // Beside the row's own.
    std::pair<std::string, std::string> label = {};
    // With these, each row has a series of `value`, and their cells are further labels.
    std::vector<std::string> info_columns = {};

    bool is_total() const { return name.ends_with("_total"); }
};

// One interval of a top-like command.
struct LiveTable {
    void set_table(Table given);
    // The value as people see it, and safe for a terminal.
    std::string text_at(const Column& column, size_t row) const;

    // Since the start, and since the last interval.
    double time = 0;
    double seconds = 0;
    // Its `event` names the rows in JSON, and its caption stands above them.
    Table table;
    // All of the table's rows, which set_table() reads.
    RowBlock rows;
    // What stays the same about each row from one interval to the next.
    std::vector<std::string> identities;
    // The column to sort by, unless the user says.
    std::string usual_order;
    // What is missing or wrong, and why.
    std::vector<std::string> notes;
    // What happened in this interval, a line for each thing, in order of time.
    std::vector<std::string> log;
    // Whether a figure is only a lower bound, which people see as a ">" before it.
    std::function<bool(const Column& column, size_t row)> is_lower_bound;
    // What opening a row shows, beside all its columns.
    std::function<std::vector<std::string>(size_t row)> details;

    JsonMembers summary;
    std::function<JsonMembers(size_t row)> more_of_row;

    std::vector<LiveMetric> metrics;
    // The columns that tell a metric's rows apart.
    std::vector<std::string> label_columns;
};

// Which rows are shown, and in what order.
struct RowChoice {
    // A column's name. Numbers start from the largest.
    std::string order;
    bool reversed = false;
    // Part of any name in the row, or a pattern for a whole one. Case does not matter.
    std::string filter;

    size_t order_column(const LiveTable& live) const;
    std::vector<size_t> rows(const LiveTable& live) const;
};

}  // namespace perfx
