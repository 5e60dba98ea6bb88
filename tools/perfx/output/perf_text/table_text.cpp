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
#include "table/row_printer.h"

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

    // The field refers to this object.
    RowPrinter::Field field(bool is_first, bool is_last) const {
        // The usual separator is spaces, so it can be a part of the padding before it.
        const size_t gap = style_.separator.empty() ? separator_of(style_).size() : 0;
        const auto padding = [=](size_t own) { return is_last ? 0 : own + gap; };
        return {&column_, is_first ? std::string(gap, ' ') : std::string(style_.separator),
                [=, this](size_t index, std::string& text) {
                    const CellText& cell = cells_[index];
                    text.append(texts_, cell.start, cell.size);
                    return padding(width_ - std::min(width_, cell.width));
                },
                [=, this](const Number& number, std::string& text) {
                    return padding(write(number, text));
                },
                RowPrinter::for_each_bare([=, this](const BareAddress& address, char* text) {
                    const size_t size = write(address, text);
                    return RowPrinter::BareText{static_cast<uint32_t>(size),
                                                static_cast<uint32_t>(padding(width_ - size))};
                })};
    }

private:
    // Returns the padding that must follow.
    size_t write(const Number& number, std::string& out) const {
        std::string text = number_text(column_.kind, number);
        const size_t padding = width_ - std::min(width_, text.size());
        if (const auto* percent = std::get_if<double>(&number);
            percent != nullptr && column_.kind == Kind::percent && style_.color)
            text = colored(text, *percent);
        const bool to_left = !style_.separator.empty();
        out.append(to_left ? 0 : padding, ' ') += text;
        return to_left ? padding : 0;
    }

    // Returns the size of the text.
    size_t write(const BareAddress& address, char* out) const {
        if (is_bare_plain_ && address.text_size() <= width_) [[likely]] {
            address.write_text(out);
            return address.text_size();
        }
        return safe(address.cell().text, width_).copy(out, RowPrinter::longest_bare);
    }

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
    const TextStyle& style_;
    size_t width_;
    bool may_shorten_;
    // No bare address can have the separator in it, as those have only these characters.
    bool is_bare_plain_ =
        style_.separator.empty() || std::ranges::any_of(style_.separator, [](char c) {
            return std::isalnum(static_cast<unsigned char>(c)) == 0 &&
                   std::string_view("[.?] ").find(c) == std::string_view::npos;
        });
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

RowPrinter printer_of(const Table& table, const std::vector<ColumnText>& columns) {
    std::vector<RowPrinter::Field> all;
    all.reserve(columns.size());
    for (size_t i = 0; i < columns.size(); i++)
        all.push_back(columns[i].field(i == 0, i + 1 == columns.size()));
    return {table, std::move(all), "\n"};
}

void write_rows_with_graphs(const Table& table, const RowPrinter& printer, const TextStyle& style,
                            const Sink& sink) {
    std::vector<std::optional<CallGraphText>> graphs(style.jobs);
    printer.write(style.jobs, sink, [&](size_t row, unsigned worker, std::string& text) {
        (graphs[worker] ? *graphs[worker] : graphs[worker].emplace(table, style)).append(row, text);
    });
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
    const RowPrinter printer = printer_of(table, columns);
    if (table.call_graphs)
        write_rows_with_graphs(table, printer, style, sink);
    else
        printer.write(style.jobs, sink);
    out += "\n\n";
    out.flush();
}

}  // namespace perfx
