// SPDX-License-Identifier: GPL-2.0
#include "table/table_builder.h"

namespace perfx {
namespace {

class StoredRows : public RowSource {
public:
    explicit StoredRows(std::vector<ColumnValues> fields) : fields_(std::move(fields)) {}

    void read(RowBlock& block) const override {
        const auto copy = [&](const auto& all, auto& part) {
            if (!all.empty())
                part.assign(all.data() + block.first, all.data() + block.end);
        };
        block.fields.resize(fields_.size());
        for (size_t i = 0; i < fields_.size(); i++) {
            copy(fields_[i].numbers, block.fields[i].numbers);
            copy(fields_[i].cells, block.fields[i].cells);
        }
    }

private:
    std::vector<ColumnValues> fields_;
};

}  // namespace

void StoredColumn::add(const Number& number) {
    values.numbers.push_back(number);
    widen_extremes(number);
}

void StoredColumn::add(Cell cell) {
    values.cells.push_back(static_cast<uint32_t>(cells.size()));
    cells.push_back(std::move(cell));
}

void store_columns(Table& table, StoredColumns columns) {
    std::vector<ColumnValues> fields;
    table.columns.clear();
    for (StoredColumn& column : columns) {
        table.row_count = column.values.numbers.size() + column.values.cells.size();
        column.field = fields.size();
        fields.push_back(std::move(column.values));
        table.columns.push_back(std::move(static_cast<Column&>(column)));
    }
    table.source = std::make_shared<StoredRows>(std::move(fields));
}

StoredColumns stored_columns(const Table& table) {
    RowBlock rows = table.read_all();
    StoredColumns columns;
    for (const Column& column : table.columns) {
        StoredColumn& stored = columns.emplace_back("", "", column.kind);
        static_cast<Column&>(stored) = column;
        if (table.row_count > 0)
            stored.values = std::move(rows.fields[column.field]);
    }
    return columns;
}

void RowWriter::start_row() {
    rows_++;
    next_ = 0;
}

void RowWriter::number(std::string_view label, Column::Kind kind, const Number& value) {
    next_column(label, kind).add(value);
}

void RowWriter::text(std::string_view label, std::string text) {
    next_column(label, Column::Kind::key).add(Cell{std::move(text), {}});
}

void RowWriter::value(std::string_view label, Value value) {
    next_column(label, Column::Kind::key).add(Cell{"", std::move(value)});
}

StoredColumn& RowWriter::next_column(std::string_view label, Column::Kind kind) {
    if (rows_ == 1)
        columns_.emplace_back(std::string(label), std::string(label), kind).least_width =
            kind == Column::Kind::percent ? 8 : 0;
    return columns_[next_++];
}

Table RowWriter::finish(std::string name) {
    Table table;
    table.event = std::move(name);
    store_columns(table, std::move(columns_));
    return table;
}

}  // namespace perfx
