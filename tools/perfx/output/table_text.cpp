// SPDX-License-Identifier: GPL-2.0
// A table in the layout of `perf report --stdio`.
#include <fmt/core.h>

#include "base/parallel.h"
#include "base/text.h"
#include "output/call_graph_text.h"
#include "output/line_buffer.h"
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

std::string_view separator_of(const TextStyle& style) {
    return style.separator.empty() ? std::string_view("  ") : style.separator;
}

class ColumnText {
public:
    ColumnText(const Column& column, const TextStyle& style, size_t chosen_width)
        : column_(column),
          style_(style),
          width_(std::max(column.least_width, column.heading.size())) {
        cells_.reserve(column.cells.distinct.size());
        for (const Cell& cell : column.cells.distinct) {
            const std::string text = safe(cell.text, chosen_width);
            cells_.push_back({texts_.size(), text.size(), width_of(text)});
            texts_ += text;
            width_ = std::max(width_, cells_.back().width);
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

    // A column can have a million cells, and rows take them in no order.
    void prefetch(size_t row) const {
        const std::vector<uint32_t>& of_row = column_.cells.of_row;
        if (row + 16 < of_row.size()) {
            __builtin_prefetch(&cells_[of_row[row + 16]]);
            __builtin_prefetch(texts_.data() + cells_[of_row[row + 8]].start);
        }
    }

    // `last_text` is empty, or what the call for the row before left there.
    void append(size_t row, bool is_last, std::string& last_text, LineBuffer& out) const {
        if (column_.kind == Kind::key) {
            prefetch(row);
            const CellText& cell = cells_[column_.cells.of_row[row]];
            out << std::string_view(texts_.data() + cell.start, cell.size);
            out.right("", is_last ? 0 : width_ - std::min(width_, cell.width));
            return;
        }
        const Number& number = column_.numbers[row];
        // The many rows at the end of a table mostly have the same figures.
        if (last_text.empty() || number != column_.numbers[row - 1])
            last_text = number_text(column_.kind, number);
        const std::string& text = last_text;
        const size_t padding = width_ - std::min(width_, text.size());
        const bool to_left = !style_.separator.empty();
        out.right("", to_left ? 0 : padding);
        const auto* percent =
            column_.kind == Kind::percent ? std::get_if<double>(&number) : nullptr;
        out << (percent != nullptr && style_.color ? colored(text, *percent) : text);
        out.right("", to_left && !is_last ? padding : 0);
    }

private:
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
    std::vector<CellText> cells_;
    std::string texts_;
};

void append_rows(const std::vector<ColumnText>& columns, const TextStyle& style, size_t first,
                 size_t end, LineBuffer& out) {
    const std::string_view separator = separator_of(style);
    std::vector<std::string> last_texts(columns.size());
    for (size_t row = first; row < end; row++) {
        for (size_t i = 0; i < columns.size(); i++) {
            if (i > 0 || style.separator.empty())
                out << separator;
            columns[i].append(row, i + 1 == columns.size(), last_texts[i], out);
        }
        out << '\n';
    }
}

void write_rows(const std::vector<ColumnText>& columns, const TextStyle& style, size_t count,
                const Sink& sink) {
    constexpr size_t batch_bytes = size_t{1} << 17;
    size_t width = 1;
    for (const ColumnText& column : columns)
        width += column.width();
    const size_t batch = batch_bytes / width + 1;
    // No more than this many are ever written and not yet passed on.
    std::vector<LineBuffer> texts(2 * size_t{style.jobs});
    parallel_in_order((count + batch - 1) / batch, style.jobs,
                      [&](size_t i, unsigned) {
                          LineBuffer text = std::move(texts[i % texts.size()]);
                          text.clear();
                          append_rows(columns, style, i * batch, std::min(count, (i + 1) * batch),
                                      text);
                          texts[i % texts.size()] = std::move(text);
                      },
                      [&](size_t i) { sink(texts[i % texts.size()].view()); });
}

}  // namespace

void write_text(const Table& table, const TextStyle& style, const Sink& sink) {
    std::vector<ColumnText> columns;
    for (const Column& column : table.columns) {
        if (column.in_text)
            columns.emplace_back(
                column, style,
                columns.size() < style.widths.size() ? style.widths[columns.size()] : 0);
    }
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

    if (table.call_graphs) {
        CallGraphText graphs(table, style);
        LineBuffer line;
        for (size_t row = 0; row < table.row_count; row++) {
            line.clear();
            append_rows(columns, style, row, row + 1, line);
            out += line.view();
            graphs.append(row, out);
            out.flush_if_full();
        }
    } else {
        out.flush();
        write_rows(columns, style, table.row_count, sink);
    }
    out += "\n\n";
    out.flush();
}

}  // namespace perfx
