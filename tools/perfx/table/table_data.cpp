// SPDX-License-Identifier: GPL-2.0
#include "table/table_data.h"

#include <charconv>
#include <cmath>

namespace perfx {
namespace {

template <typename... Arguments>
void append_chars(std::string& out, Arguments... arguments) {
    // The largest double has 309 digits.
    std::array<char, 320> digits;
    out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), arguments...).ptr);
}

void append_encoded(const Number& number, Reals reals, const EncodedValues::Encode& encode,
                    std::string& out) {
    const auto* real = std::get_if<double>(&number);
    if (const auto* count = std::get_if<uint64_t>(&number))
        append_chars(out, *count);
    else if (const auto* change = std::get_if<int64_t>(&number))
        append_chars(out, *change);
    else if (real == nullptr)
        out += encode({});
    else if (reals == Reals::four_decimals)
        append_chars(out, *real, std::chars_format::fixed, 4);
    else
        out += encode(std::round(*real * 1e4) / 1e4);
}

// The same as address_text(). It may write spaces after the end that it returns.
char* write_short_address(uint64_t address, char* out) {
    const auto zeros = static_cast<size_t>(std::countl_zero(address | 1)) / 4;
    *out++ = '0';
    *out++ = 'x';
    write_16_hex_digits(address << 4 * zeros, out);
    std::memset(out + 16 - zeros, ' ', 12);
    if (zeros > 12) [[unlikely]]
        std::memset(out + 16 - zeros, ' ', zeros);
    return out + 16 - zeros;
}

// The caller adds what comes before each field, and how a bare address is written.
std::vector<RowPrinter::Field> data_fields(const Table& table,
                                           const EncodedValues::Encode& encode) {
    std::vector<RowPrinter::Field> fields;
    for (const Column& column : table.columns) {
        if (!column.in_data)
            continue;
        RowPrinter::Field& field = fields.emplace_back();
        field.column = &column;
        field.write_cell = [&column, encode](size_t cell, std::string& text) {
            text += encode(column.cells[cell].value);
            return size_t{0};
        };
        field.write_number = [encode](const Number& number, std::string& text) {
            append_encoded(number, Reals::four_decimals, encode, text);
            return size_t{0};
        };
    }
    return fields;
}

}  // namespace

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
    text_.clear();
    append_encoded(block.number(described, row), reals_, encode_, text_);
    return text_;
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

std::vector<RowPrinter::Field> csv_fields(const Table& table, const CsvWriter& csv,
                                          std::string_view separator) {
    auto fields = data_fields(table, [&csv](const Value& value) { return csv.encode(value); });
    const bool may_need_quotes =
        separator.find_first_not_of("0123456789abcdefx") == std::string::npos;
    for (RowPrinter::Field& field : fields) {
        field.before = separator;
        field.write_bare = RowPrinter::for_each_bare([&csv, may_need_quotes](
                                                         const BareAddress& address, char* text) {
            const size_t size =
                may_need_quotes
                    ? csv.encode(address_text(address.value)).copy(text, RowPrinter::longest_bare)
                    : static_cast<size_t>(write_short_address(address.value, text) - text);
            return RowPrinter::BareText{static_cast<uint32_t>(size), 0};
        });
    }
    return fields;
}

std::vector<RowPrinter::Field> json_fields(const Table& table, std::string_view opening) {
    constexpr JsonStyle style;
    auto fields = data_fields(table, [](const Value& value) { return json_text(value); });
    for (RowPrinter::Field& field : fields) {
        field.before = std::exchange(opening, style.between_items);
        field.before.append(json_text(field.column->name)).append(style.after_name);
        field.write_bare = RowPrinter::for_each_bare([](const BareAddress& address, char* text) {
            char* end = write_short_address(address.value, text + 1);
            *text = *end++ = '"';
            return RowPrinter::BareText{static_cast<uint32_t>(end - text), 0};
        });
    }
    return fields;
}

void write_csv_heading(const std::vector<std::string>& names, CsvWriter& out) {
    for (const std::string& name : names)
        out.text(name);
    out.end_line();
}

}  // namespace perfx
