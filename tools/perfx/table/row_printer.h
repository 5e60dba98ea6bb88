// SPDX-License-Identifier: GPL-2.0
// Turns millions of rows into lines, in parallel, for text, CSV and JSON alike.
//
// A format is a list of fields, each a column with some text before it. Every cell is formatted
// once, in advance. Rows are then taken a block at a time, and first by column: a number is
// formatted only where it differs from the one above, and a column that has one value in the whole
// block joins the text around it. In a sorted table most do. What is left for each row is to copy a
// few pieces, in steps of 32 bytes. Where the long pieces repeat from row to row, a row is instead
// a copy of an earlier one, with its short pieces written over.
#pragma once

#include <span>
#include <utility>

#include "base/line_buffer.h"
#include "base/sink.h"
#include "table/table.h"

namespace perfx {

class RowPrinter {
public:
    // The most bytes that the text of a bare address may have.
    static constexpr size_t longest_bare = 32;

    // Each of the three kinds of value has `padding` spaces after its text.
    struct BareText {
        uint32_t size;
        uint32_t padding;
    };
    struct Field {
        const Column* column = nullptr;
        std::string before = {};
        // These two append the text, and return the padding. The first takes a cell's index.
        std::function<size_t(size_t cell, std::string& text)> write_cell = {};
        std::function<size_t(const Number& number, std::string& text)> write_number = {};
        // Each address has `longest_bare` spaces of `texts` to write over, and an item of `sizes`.
        std::function<void(std::span<const BareAddress> addresses, char* texts, BareText* sizes)>
            write_bare = {};
    };

    // Makes a Field::write_bare of `write(address, text)`, which returns a BareText.
    template <typename Write>
    static auto for_each_bare(Write write) {
        return [write](std::span<const BareAddress> addresses, char* texts, BareText* sizes) {
            for (const BareAddress& address : addresses)
                *sizes++ = write(address, std::exchange(texts, texts + longest_bare));
        };
    }

    // One thread's memory, which it passes again with each block.
    class Scratch {
    public:
        Scratch();
        Scratch(Scratch&&) noexcept;
        ~Scratch();

    private:
        friend class RowPrinter;
        struct Parts;

        std::unique_ptr<Parts> parts_;
    };

    // Appends what follows a row, such as its call graph. `worker` is as in ParallelWork.
    using AfterRow = std::function<void(size_t row, unsigned worker, std::string& text)>;

    // `ending` comes after each row's last field.
    RowPrinter(const Table& table, std::vector<Field> fields, std::string ending);
    RowPrinter(const RowPrinter&) = delete;

    // Any thread may call this.
    void append(size_t first, size_t end, Scratch& scratch, LineBuffer& out) const;
    // Hands all rows to `sink`, in order.
    void write(unsigned jobs, const Sink& sink, const AfterRow& after_row = nullptr) const;

private:
    // Text in an arena, where spaces follow it up to a multiple of 32 bytes.
    struct Piece {
        size_t start;
        uint32_t size;
        // Its size with the padding.
        uint32_t advance;
    };

    struct Cells {
        std::string arena;
        std::vector<Piece> pieces;
    };

    // Ends the text that starts at `start` in the arena.
    static Piece close_piece(std::string& arena, size_t start, size_t padding);

    const Table& table_;
    const std::vector<Field> fields_;
    const std::string ending_;
    // For each field.
    std::vector<Cells> cells_;
    // The mean size of a row's cells and texts, and the most that it can be.
    size_t usual_row_ = 0;
    size_t longest_row_ = 0;
};

}  // namespace perfx
