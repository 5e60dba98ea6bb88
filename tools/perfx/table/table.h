// SPDX-License-Identifier: GPL-2.0
// The one model of a table, from which text, CSV, JSON, pages and live screens are all written.
//
// A table is its columns and a source of rows. A column has a name, a kind, and what a writer
// needs before the first row: the distinct cells of a key, or the extremes of a figure. Writers
// read the rows from the source a block at a time, from any thread. So a table of millions of
// addresses never exists as cells, and no writer knows whether its rows are stored or computed.
//
// This folder knows nothing of recordings or kernels.
#pragma once

#include <functional>

#include "table/call_graphs.h"
#include "table/cell.h"
#include "table/json.h"

namespace perfx {

struct Column {
    // A key column has cells, and every other kind has numbers. A `real_change` is a percentage
    // that has no number where the change is noise, and is infinite for what is new.
    enum class Kind { key, count, percent, mean, change, percent_change, real_change, duration };

    // CSV and JSON use the name, and text the heading.
    std::string name;
    std::string heading;
    Kind kind = Kind::key;
    size_t least_width = 0;
    // A column can be for programs only, in CSV and JSON, or for people only.
    bool in_text = true;
    bool in_data = true;
    // A live screen that is too narrow drops the least important columns first.
    int importance = 0;

    // Which of RowBlock::fields has this column's values.
    size_t field = 0;
    // The distinct cells of a key column, which its rows refer to by index.
    std::vector<Cell> cells = {};
    // The width of its bare addresses, or 0 if it has none.
    size_t bare_width = 0;
    // The least and the greatest number, either of which can be the widest. Empty with no rows.
    std::vector<Number> extremes = {};

    void widen_extremes(const Number& number);
};

// One column's values in consecutive rows.
struct ColumnValues {
    // An entry of `cells` with this flag is an index into `bare`, and not into Column::cells.
    static constexpr uint32_t bare_flag = 1U << 31;

    std::vector<Number> numbers = {};
    std::vector<uint32_t> cells = {};
    std::vector<BareAddress> bare = {};

    const BareAddress* bare_at(size_t i) const {
        return (cells[i] & bare_flag) != 0 ? &bare[cells[i] ^ bare_flag] : nullptr;
    }
};

// The rows from `first` up to `end`. Its methods take a row's number in the whole table.
struct RowBlock {
    size_t first = 0;
    size_t end = 0;
    std::vector<ColumnValues> fields;

    const Number& number(const Column& column, size_t row) const {
        return fields[column.field].numbers[row - first];
    }
    // Returns null if the row has a cell in this column.
    const BareAddress* bare(const Column& column, size_t row) const {
        return fields[column.field].bare_at(row - first);
    }
    // These two are for a row whose key is no bare address.
    uint32_t cell_index(const Column& column, size_t row) const {
        return fields[column.field].cells[row - first];
    }
    const Cell& cell(const Column& column, size_t row) const {
        return column.cells[cell_index(column, row)];
    }
    // This one is for any key, and is slower.
    Cell any_cell(const Column& column, size_t row) const {
        const BareAddress* address = bare(column, row);
        return address != nullptr ? address->cell() : cell(column, row);
    }
};

class RowSource {
public:
    virtual ~RowSource() = default;

    // Fills the block's fields for its rows, of which there is at least one. Any thread may call
    // this, and each passes the same block again to reuse its memory.
    virtual void read(RowBlock& block) const = 0;
};

struct Table {
    std::string event;
    // Figures about the whole table, under their names in JSON.
    std::vector<std::pair<std::string, uint64_t>> totals;
    // What JSON says of the whole table that is no count.
    JsonMembers summary;
    // The lines above the table in text.
    std::vector<std::string> caption;

    std::vector<Column> columns;
    size_t row_count = 0;
    std::shared_ptr<const RowSource> source;
    // The period that counts as 100%.
    uint64_t whole = 0;
    // Null if the rows have no call chains.
    std::shared_ptr<const CallGraphs> call_graphs;

    // Reads the rows from `first` up to `end`, or up to the last.
    void read(size_t first, size_t end, RowBlock& block) const;
    RowBlock read_all() const;
    // Calls `visit(block, row)` for each row in order, with only one block in memory.
    void for_each_row(const std::function<void(const RowBlock&, size_t)>& visit) const;

    // Returns null if there is no such column.
    const Column* column_named(std::string_view name) const;
    // The names of the columns that CSV and JSON have.
    std::vector<std::string> column_names() const;
};

}  // namespace perfx
