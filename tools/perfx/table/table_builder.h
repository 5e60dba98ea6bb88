// SPDX-License-Identifier: GPL-2.0
// Makes the tables that are small enough to be stored whole, by column or by row.
#pragma once

#include <deque>

#include "base/text_width.h"
#include "table/table.h"

namespace perfx {

// A column together with its values in all rows.
struct StoredColumn : Column {
    StoredColumn(std::string its_name, std::string its_heading, Kind its_kind)
        : Column{std::move(its_name), std::move(its_heading), its_kind} {}

    // Each of these appends a row.
    void add(const Number& number);
    void add(Cell cell);

    ColumnValues values;
};

// References to these stay valid as more are appended.
using StoredColumns = std::deque<StoredColumn>;

// Gives the table these columns and their rows. Each must have as many rows as the others.
void store_columns(Table& table, StoredColumns columns);
// The reverse, for a table that has no bare addresses.
StoredColumns stored_columns(const Table& table);

// Makes a table from a list of rows, a column at a time.
template <typename Row>
class TableBuilder {
public:
    TableBuilder(std::string name, const std::vector<Row>& rows)
        : name_(std::move(name)), rows_(rows) {}

    Column& numbers(const std::string& name, const std::string& heading, Column::Kind kind,
                    const std::function<Number(const Row&)>& number) {
        StoredColumn& column = columns_.emplace_back(name, heading, kind);
        column.least_width = kind == Column::Kind::percent ? 8 : 0;
        for (const Row& row : rows_)
            column.add(number(row));
        return column;
    }

    Column& cells(const std::string& name, const std::string& heading,
                  const std::function<Cell(const Row&)>& cell) {
        StoredColumn& column = columns_.emplace_back(name, heading, Column::Kind::key);
        for (const Row& row : rows_)
            column.add(cell(row));
        return column;
    }

    // Text cuts long names short, and programs get them whole.
    Column& names(const std::string& name, const std::string& heading,
                  const std::function<std::string(const Row&)>& text) {
        return cells(name, heading, [&](const Row& row) {
            return Cell{shortened(text(row), 44), text(row)};
        });
    }

    Table finish() {
        Table table;
        table.event = std::move(name_);
        store_columns(table, std::move(columns_));
        return table;
    }

private:
    std::string name_;
    const std::vector<Row>& rows_;
    StoredColumns columns_;
};

// Makes a table a row at a time. The first row's calls define the columns, and each later row must
// make the same calls. A label is both the column's name and its heading.
class RowWriter {
public:
    void start_row();
    void number(std::string_view label, Column::Kind kind, const Number& value);
    void count(std::string_view label, const Number& value) {
        number(label, Column::Kind::count, value);
    }
    // A cell that only people see, and one that only programs do.
    void text(std::string_view label, std::string text);
    void value(std::string_view label, Value value);

    Table finish(std::string name = {});

private:
    StoredColumn& next_column(std::string_view label, Column::Kind kind);

    StoredColumns columns_;
    size_t rows_ = 0;
    size_t next_ = 0;
};

}  // namespace perfx
