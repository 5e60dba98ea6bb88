// SPDX-License-Identifier: GPL-2.0
// A table's rows as JSON members and as CSV fields. The caller writes what surrounds each row.
#pragma once

#include "table/csv.h"
#include "table/json.h"
#include "table/row_printer.h"

namespace perfx {

// How a real number is written: as 12.5000, or as 12.5.
enum class Reals { four_decimals, at_most_four_decimals };

// Turns the table's values into text. Each distinct cell is escaped only once.
class EncodedValues {
public:
    using Encode = std::function<std::string(const Value&)>;

    EncodedValues(const Table& table, Reals reals, Encode encode);

    // The result is valid until the next call.
    std::string_view at(const RowBlock& block, size_t row, size_t column);
    // The indexes of the columns that programs get.
    const std::vector<size_t>& columns() const { return columns_; }

private:
    const Table& table_;
    const Reals reals_;
    const Encode encode_;
    std::vector<size_t> columns_;
    // For each column, the text of each of its cells.
    std::vector<std::vector<std::string>> cells_;
    std::string text_;
};

class JsonRows {
public:
    JsonRows(const Table& table, Reals reals, JsonWriter& out);

    // Adds a member for each column to the open object.
    void write(const RowBlock& block, size_t row);

private:
    JsonWriter& out_;
    EncodedValues values_;
    std::vector<std::string> names_;
};

class CsvRows {
public:
    CsvRows(const Table& table, Reals reals, CsvWriter& out);

    // Adds a field for each column to the line, and ends it.
    void write(const RowBlock& block, size_t row);

private:
    CsvWriter& out_;
    EncodedValues values_;
};

// For tables of any size: the fields of whole rows, with reals of four decimals. Each has a
// separator before it, but for the first of JSON, which has `opening`. The CSV fields refer to
// `csv`.
std::vector<RowPrinter::Field> csv_fields(const Table& table, const CsvWriter& csv,
                                          std::string_view separator);
std::vector<RowPrinter::Field> json_fields(const Table& table, std::string_view opening);

// Adds the names to the line, and ends it.
void write_csv_heading(const std::vector<std::string>& names, CsvWriter& out);

}  // namespace perfx
