// SPDX-License-Identifier: GPL-2.0
// The one model of a table. Every format is written from it.
#pragma once

#include <functional>

#include "analysis/profile.h"

namespace perfx {

// Nothing means that it does not apply.
using Number = std::variant<std::monostate, uint64_t, int64_t, double>;

struct Column {
    enum class Kind { key, count, percent, mean, change, percent_change, duration };

    // In CSV and JSON, and in text.
    std::string name;
    std::string heading;
    Kind kind = Kind::key;
    size_t least_width = 0;
    // CSV and JSON have every column.
    bool in_text = true;

    // A key has cells, and every other kind has numbers.
    KeyCells cells;
    std::vector<Number> numbers;

    // A live screen that is too narrow drops the least important first.
    int importance = 0;
};

// Some rows, in a place that one thread uses again and again.
struct TableBlock {
    std::vector<Column> columns;
    RowBlock source;
};

struct Table {
    std::string event;
    // Figures about the whole table, by their names in JSON.
    std::vector<std::pair<std::string, uint64_t>> totals;
    // The lines above it in text.
    std::vector<std::string> caption;

    std::vector<Column> columns;
    size_t row_count = 0;
    // The period that counts as 100%.
    uint64_t whole = 0;
    // Null if the rows have none.
    std::shared_ptr<const CallGraphs> call_graphs;
    // If it is set, any thread can get rows from it. The columns then have only their distinct
    // cells, and their widest number or address.
    std::function<void(size_t first, size_t end, TableBlock& block)> make_rows;

    // The columns that hold these rows, and where the first is in them.
    std::pair<const Column*, size_t> rows(size_t first, size_t end, TableBlock& block) const {
        if (!make_rows)
            return {columns.data(), first};
        make_rows(first, end, block);
        return {block.columns.data(), 0};
    }
};

// All that a command found.
struct Document {
    std::vector<Table> tables;
    // The tables' columns, for a format that names them even when there is no table.
    std::vector<std::string> column_names;
    // What a reader must know about how the samples were taken.
    std::vector<std::string> notes;
    // Objects for JSON, beside the tables. Text has the same in the notes.
    std::vector<std::pair<std::string, std::vector<std::pair<std::string, Value>>>> summaries;
    Losses losses;
    std::optional<Losses> baseline_losses;
    std::vector<SymbolProblem> symbol_problems;
};

// A plain list, for programs.
Document list_document(
    const std::vector<std::string>& column_names,
    const std::vector<std::pair<std::string, std::vector<std::vector<Value>>>>& rows_by_event);

// Takes the output, piece by piece.
using Sink = std::function<void(std::string_view)>;

// Gathers text, and hands it on in large pieces.
class BufferedText : public std::string {
public:
    explicit BufferedText(const Sink& sink) : sink_(sink) {}

    void flush_if_full() {
        if (size() >= size_t{1} << 16)
            flush();
    }
    void flush() {
        sink_(*this);
        clear();
    }

private:
    const Sink& sink_;
};

struct TextStyle {
    bool color = false;
    // Without captions and headings.
    bool quiet = false;
    // Empty for two spaces.
    std::string separator;
    // For the first columns, in place of their own.
    std::vector<size_t> widths;
    // The text does not depend on it.
    unsigned jobs = 1;
};

// As text shows it in a column of this kind, with a space before it.
std::string number_text(Column::Kind kind, const Number& number);

void write_text(const Table& table, const TextStyle& style, const Sink& sink);
// One heading for all tables, with the event in the first column.
void write_csv(const Document& document, std::string_view separator, const Sink& sink);
void write_json(const Document& document, const Sink& sink);

// The parts of that, for a command whose JSON is more than tables.
std::string json_value(const Value& value);
void append_json_table(const Table& table, BufferedText& out);
// All of a document but its tables, as the last members of an open object.
void append_json_ending(const Document& document, BufferedText& out);

}  // namespace perfx
