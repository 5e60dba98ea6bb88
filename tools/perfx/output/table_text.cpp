// SPDX-License-Identifier: GPL-2.0
// A table in the layout of `perf report --stdio`.
#include <fmt/core.h>

#include "base/text.h"
#include "output/call_graph_text.h"
#include "output/table.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

std::string number_text(Kind kind, const Number& number) {
    if (const auto* count = std::get_if<uint64_t>(&number))
        return fmt::format(" {}", *count);
    if (const auto* change = std::get_if<int64_t>(&number))
        return *change == 0 ? " 0" : fmt::format(" {:+}", *change);
    const auto* real = std::get_if<double>(&number);
    if (real == nullptr)
        return " N/A";
    if (kind == Kind::mean)
        return fmt::format(" {:.1f}", *real);
    return kind == Kind::percent ? fmt::format(" {:.2f}%", *real) : fmt::format(" {:+.1f}%", *real);
}

// Characters, not bytes.
size_t width_of(std::string_view text) {
    return static_cast<size_t>(
        std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; }));
}

class ColumnText {
public:
    ColumnText(const Column& column, const TextStyle& style, size_t chosen_width)
        : column_(column),
          style_(style),
          width_(std::max(column.least_width, column.heading.size())) {
        for (const Cell& cell : column.cells.distinct) {
            texts_.push_back(safe(cell.text, chosen_width));
            width_ = std::max(width_, width_of(texts_.back()));
        }
        if (column.kind != Kind::percent && !column.numbers.empty()) {
            // With a sign, either end can be the longest.
            std::optional<Number> least, most;
            for (const Number& number : column.numbers) {
                if (number.index() != 0 && (!least || number < *least))
                    least = number;
                if (!most || *most < number)
                    most = number;
            }
            for (const auto& number : {least, most})
                width_ =
                    std::max(width_, number_text(column.kind, number.value_or(Number())).size());
        }
        if (chosen_width > 0)
            width_ = chosen_width;
    }

    size_t width() const { return width_; }

    std::string heading() const {
        return column_.kind == Kind::key ? fmt::format("{:<{}.{}}", column_.heading, width_, width_)
                                         : fmt::format("{:>{}}", column_.heading, width_);
    }

    // Rows must come in order.
    void append(size_t row, bool is_last, std::string& out) {
        if (column_.kind == Kind::key) {
            const std::string& text = texts_[column_.cells.of_row[row]];
            out += text;
            out.append(is_last ? 0 : width_ - std::min(width_, width_of(text)), ' ');
            return;
        }
        const Number& number = column_.numbers[row];
        // The many rows at the end of a table mostly have the same figures.
        if (row == 0 || number != column_.numbers[row - 1])
            last_text_ = number_text(column_.kind, number);
        const std::string& text = last_text_;
        const size_t padding = width_ - std::min(width_, text.size());
        const bool to_left = !style_.separator.empty();
        out.append(to_left ? 0 : padding, ' ');
        const auto* percent =
            column_.kind == Kind::percent ? std::get_if<double>(&number) : nullptr;
        out += percent != nullptr && style_.color ? colored(text, *percent) : text;
        out.append(to_left && !is_last ? padding : 0, ' ');
    }

private:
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
    std::vector<std::string> texts_;
    std::string last_text_;
};

}  // namespace

void write_text(const Table& table, const TextStyle& style, const Sink& sink) {
    std::vector<ColumnText> columns;
    for (const Column& column : table.columns) {
        if (column.in_text)
            columns.emplace_back(
                column, style,
                columns.size() < style.widths.size() ? style.widths[columns.size()] : 0);
    }
    const std::string separator = style.separator.empty() ? "  " : style.separator;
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

    std::optional<CallGraphText> graphs;
    if (table.call_graphs)
        graphs.emplace(table, style);
    for (size_t row = 0; row < table.row_count; row++) {
        for (ColumnText& column : columns) {
            if (&column != columns.data() || style.separator.empty())
                out += separator;
            column.append(row, &column == &columns.back(), out);
        }
        out += '\n';
        if (graphs)
            graphs->append(row, out);
        out.flush_if_full();
    }
    out += "\n\n";
    out.flush();
}

}  // namespace perfx
