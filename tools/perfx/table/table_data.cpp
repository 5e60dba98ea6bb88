// SPDX-License-Identifier: GPL-2.0
#include "table/table_data.h"

#include <cmath>
#include <fmt/format.h>

namespace perfx {

EncodedValues::EncodedValues(const Table& table, Reals reals, Encode encode)
    : table_(table), reals_(reals), encode_(std::move(encode)) {
    for (const Column& column : table.columns) {
        if (column.in_data)
            columns_.push_back(cells_.size());
        std::vector<std::string>& texts = cells_.emplace_back();
        texts.reserve(column.cells.size());
        for (const Cell& cell : column.cells)
            texts.push_back(encode_(cell.value));
    }
}

std::string_view EncodedValues::at(const RowBlock& block, size_t row, size_t column) {
    const Column& described = table_.columns[column];
    if (described.kind == Column::Kind::key) {
        if (const BareAddress* address = block.bare(described, row))
            return text_ = encode_(address_text(address->value));
        return cells_[column][block.cell_index(described, row)];
    }
    const Number& number = block.number(described, row);
    if (const auto* count = std::get_if<uint64_t>(&number))
        return text_ = fmt::to_string(*count);
    if (const auto* change = std::get_if<int64_t>(&number))
        return text_ = fmt::to_string(*change);
    const auto* real = std::get_if<double>(&number);
    return text_ = real == nullptr                  ? encode_({})
                   : reals_ == Reals::four_decimals ? fmt::format("{:.4f}", *real)
                                                    : encode_(std::round(*real * 1e4) / 1e4);
}

JsonRows::JsonRows(const Table& table, Reals reals, JsonWriter& out)
    : out_(out), values_(table, reals, [](const Value& value) { return json_text(value); }) {
    for (const Column& column : table.columns)
        names_.push_back(json_text(column.name));
}

void JsonRows::write(const RowBlock& block, size_t row) {
    for (const size_t i : values_.columns())
        out_.encoded_name(names_[i]).encoded_value(values_.at(block, row, i));
}

CsvRows::CsvRows(const Table& table, Reals reals, CsvWriter& out)
    : out_(out), values_(table, reals, [&out](const Value& value) { return out.encode(value); }) {}

void CsvRows::write(const RowBlock& block, size_t row) {
    for (const size_t i : values_.columns())
        out_.encoded(values_.at(block, row, i));
    out_.end_line();
}

void write_csv_heading(const std::vector<std::string>& names, CsvWriter& out) {
    for (const std::string& name : names)
        out.text(name);
    out.end_line();
}

}  // namespace perfx
