// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/table_text.h"

#include <fmt/core.h>

#include "base/line_buffer.h"
#include "base/parallel.h"
#include "base/short_names.h"
#include "base/stages.h"
#include "base/text.h"
#include "base/text_width.h"
#include "output/perf_text/call_graph_text.h"
#include "output/views/name_cells.h"
#include "table/number_text.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

std::string_view separator_of(const TextStyle& style) {
    return style.separator.empty() ? std::string_view("  ") : style.separator;
}

// A separator is for programs, and a chosen width is the user's own way to cut a column.
bool may_shorten(const Column& column, const TextStyle& style, size_t chosen_width) {
    return style.terminal_width > 0 && style.separator.empty() && chosen_width == 0 &&
           holds_names(column);
}

std::vector<std::string> names_within(const Column& column, size_t width) {
    std::vector<std::string> names;
    names.reserve(column.cells.size());
    for (const Cell& cell : column.cells)
        names.push_back(printable(whole_text(cell)));
    return short_names(names, width, terminal_ellipsis);
}

class ColumnText {
public:
    // `name_room` limits only a column that may be shortened.
    ColumnText(const Column& column, const TextStyle& style, size_t chosen_width, size_t name_room)
        : column_(column),
          field_(column.field),
          style_(style),
          width_(std::max(column.least_width, column.heading.size())),
          may_shorten_(may_shorten(column, style, chosen_width)) {
        const auto names =
            may_shorten_ ? names_within(column, name_room) : std::vector<std::string>();
        cells_.reserve(column.cells.size());
        for (const Cell& cell : column.cells) {
            const std::string text =
                may_shorten_ ? names[cells_.size()] : safe(cell.text, chosen_width);
            cells_.push_back({texts_.size(), text.size(), width_of(text)});
            texts_ += text;
            width_ = std::max(width_, cells_.back().width);
            longest_ = std::max(longest_, text.size());
        }
        width_ = std::max(width_, column.bare_width);
        for (const Number& number : column.extremes) {
            if (column.kind != Kind::percent)
                width_ = std::max(width_, number_text(column.kind, number).size());
        }
        if (chosen_width > 0)
            width_ = chosen_width;
    }

    size_t width() const { return width_; }
    size_t width_with_names_of(size_t name_room) const {
        return may_shorten_ ? std::min(width_, name_room) : width_;
    }

    std::string heading() const {
        return column_.kind == Kind::key ? fmt::format("{:<{}.{}}", column_.heading, width_, width_)
                                         : fmt::format("{:>{}}", column_.heading, width_);
    }

    // The most bytes that write() can take.
    size_t room() const { return width_ + std::max(longest_, longest_number); }

    // What write() left there for the row before.
    struct Last {
        const Number* number = nullptr;
        std::string text;
        size_t padding = 0;
    };

    // Writes over spaces, and returns the end. `row` counts from the start of the block's `values`.
    char* write(const ColumnValues* values, size_t row, bool is_last, Last& last, char* out) const {
        const auto put = [&](std::string_view text, size_t padding) {
            std::memcpy(out, text.data(), text.size());
            return out + text.size() + (is_last ? 0 : padding);
        };
        if (column_.kind == Kind::key) {
            const ColumnValues& own = values[field_];
            if (const BareAddress* address = own.bare_at(row)) {
                if (style_.separator.empty() && address->text_size() <= width_) [[likely]] {
                    address->write_text(out);
                    return out + (is_last ? address->text_size() : width_);
                }
                const std::string text = safe(address->cell().text, width_);
                return put(text, width_ - text.size());
            }
            const CellText& cell = cells_[own.cells[row]];
            return put({texts_.data() + cell.start, cell.size},
                       width_ - std::min(width_, cell.width));
        }

        // The many rows at the end of a table mostly have the same figures.
        const Number& number = values[field_].numbers[row];
        if (last.number == nullptr || *last.number != number) {
            last = {&number, number_text(column_.kind, number)};
            last.padding = width_ - std::min(width_, last.text.size());
            if (const auto* percent = std::get_if<double>(&number);
                percent != nullptr && column_.kind == Kind::percent && style_.color)
                last.text = colored(last.text, *percent);
        }
        const bool to_left = !style_.separator.empty();
        out += to_left ? 0 : last.padding;
        return put(last.text, to_left ? last.padding : 0);
    }

private:
    // In colour, as a percentage of the largest count.
    static constexpr size_t longest_number = 64;

    struct CellText {
        // In `texts_`.
        size_t start;
        size_t size;
        size_t width;
    };

    // As in perf, a separator inside a name becomes a dot.
    std::string safe(std::string_view name, size_t chosen_width) const {
        std::string text = printable(name);
        const std::string& separator = style_.separator;
        for (size_t at = 0;
             !separator.empty() && (at = text.find(separator, at)) != std::string::npos; at++)
            text.replace(at, separator.size(), ".");
        if (chosen_width > 0 && chosen_width < text.size()) {
            while (chosen_width > 0 && (text[chosen_width] & 0xc0) == 0x80)
                chosen_width--;
            text.resize(chosen_width);
        }
        return text;
    }

    const Column& column_;
    size_t field_;
    const TextStyle& style_;
    size_t width_;
    bool may_shorten_;
    size_t longest_ = 0;
    std::vector<CellText> cells_;
    std::string texts_;
};

std::vector<ColumnText> columns_of(const Table& table, const TextStyle& style, size_t name_room) {
    std::vector<ColumnText> columns;
    for (const Column& column : table.columns) {
        const size_t index = columns.size();
        if (column.in_text)
            columns.emplace_back(column, style,
                                 index < style.widths.size() ? style.widths[index] : 0, name_room);
    }
    return columns;
}

// The columns with their names as wide as the terminal allows.
std::vector<ColumnText> fitted_columns(const Table& table, const TextStyle& style) {
    std::vector<ColumnText> whole = columns_of(table, style, SIZE_MAX);
    const auto fits = [&](size_t name_room) {
        size_t line = 0;
        for (const ColumnText& column : whole)
            line += separator_of(style).size() + column.width_with_names_of(name_room);
        return line <= style.terminal_width;
    };
    if (style.terminal_width == 0 || fits(SIZE_MAX))
        return whole;
    // A table that has to be scrolled sideways in any case gains nothing from the least width.
    if (!fits(least_name_width))
        return columns_of(table, style, scrolled_name_width);
    size_t name_room = least_name_width;
    while (fits(name_room + 1))
        name_room++;
    return columns_of(table, style, name_room);
}

void append_rows(const Table& table, const std::vector<ColumnText>& columns, const TextStyle& style,
                 size_t first, size_t end, RowBlock& block, LineBuffer& out) {
    table.read(first, end, block);
    const ColumnValues* const values = block.fields.data();
    const size_t count = end - first;
    // The usual one is spaces, which are there already.
    const std::string_view separator = separator_of(style), written = style.separator;
    size_t room = 1, usual = 1;
    for (const ColumnText& column : columns) {
        room += column.room() + separator.size();
        usual += column.width() + separator.size();
    }
    std::vector<ColumnText::Last> lasts(columns.size());
    for (size_t row = 0; row < count;) {
        // One row of any length, and as many more as then fit.
        const size_t size = room + (count - row - 1) * usual;
        char* at = out.blank(size);
        for (const char* const last_start = at + (size - room); row < count && at <= last_start;
             row++) {
            for (size_t i = 0; i < columns.size(); i++) {
                if (written.empty())
                    at += separator.size();
                else if (i > 0)
                    at = std::ranges::copy(written, at).out;
                at = columns[i].write(values, row, i + 1 == columns.size(), lasts[i], at);
            }
            *at++ = '\n';
        }
        out.end_at(at);
    }
}

void write_rows(const Table& table, const std::vector<ColumnText>& columns, const TextStyle& style,
                const Sink& sink) {
    const size_t count = table.row_count;
    constexpr size_t batch_bytes = size_t{1} << 17;
    size_t width = 1;
    for (const ColumnText& column : columns)
        width += column.width();
    const size_t batch = batch_bytes / width + 1;
    // No more than this many are ever written and not yet passed on.
    std::vector<LineBuffer> texts(2 * size_t{style.jobs});
    std::vector<RowBlock> blocks(style.jobs);
    parallel_in_order((count + batch - 1) / batch, style.jobs,
                      [&](size_t i, unsigned worker) {
                          LineBuffer text = std::move(texts[i % texts.size()]);
                          text.clear();
                          append_rows(table, columns, style, i * batch,
                                      std::min(count, (i + 1) * batch), blocks[worker], text);
                          texts[i % texts.size()] = std::move(text);
                      },
                      [&](size_t i) { sink(texts[i % texts.size()].view()); });
}

void write_rows_with_graphs(const Table& table, const std::vector<ColumnText>& columns,
                            const TextStyle& style, const Sink& sink) {
    // The first rows have by far the largest graphs, so the batches start small.
    constexpr size_t growth = 16, most_rows = 64;
    std::vector<size_t> starts;
    for (size_t row = 0; row < table.row_count; row += std::min(1 + row / growth, most_rows))
        starts.push_back(row);
    starts.push_back(table.row_count);

    std::vector<std::string> texts(2 * size_t{style.jobs});
    std::vector<std::optional<CallGraphText>> graphs(style.jobs);
    parallel_in_order(
        starts.size() - 1, style.jobs,
        [&](size_t i, unsigned worker) {
            CallGraphText& graph =
                graphs[worker] ? *graphs[worker] : graphs[worker].emplace(table, style);
            std::string& text = texts[i % texts.size()];
            text.clear();
            LineBuffer line;
            RowBlock block;
            for (size_t row = starts[i]; row < starts[i + 1]; row++) {
                line.clear();
                append_rows(table, columns, style, row, row + 1, block, line);
                text += line.view();
                graph.append(row, text);
            }
        },
        [&](size_t i) { sink(texts[i % texts.size()]); });
}

}  // namespace

void write_text(const Table& table, const TextStyle& style, const Sink& sink) {
    begin_stage("write");
    const std::vector<ColumnText> columns = fitted_columns(table, style);
    const std::string separator(separator_of(style));
    BufferedText out(sink);
    if (!style.quiet) {
        for (const std::string& line : table.caption)
            out += "# " + printable(line) + "\n";
        std::string headings, dots;
        for (const ColumnText& column : columns) {
            headings += (dots.empty() ? "# " : separator) + column.heading();
            dots += (dots.empty() ? "# " : separator) + std::string(column.width(), '.');
        }
        out += "#\n" + headings + "\n" + (style.separator.empty() ? dots + "\n#\n" : "");
    }

    out.flush();
    if (table.call_graphs)
        write_rows_with_graphs(table, columns, style, sink);
    else
        write_rows(table, columns, style, sink);
    out += "\n\n";
    out.flush();
}

}  // namespace perfx
