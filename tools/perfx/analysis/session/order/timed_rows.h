// SPDX-License-Identifier: GPL-2.0
// What is kept of a chunk until its time comes: rows of integers, each with a time.
//
// A row's tail is any number of bytes that go with it, such as a call chain. A row can also be
// finished text. The rows of one chunk are much alike, so each of their 64-bit columns is packed to
// the low bytes in which any two differ. That leaves a sample about half as large as its record.
#pragma once

#include <array>
#include <bit>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/line_buffer.h"

namespace perfx {

// A row's time and number, which is what gets sorted.
struct TimedIndex {
    uint64_t time;
    uint32_t index;
    // For whoever sorts.
    uint32_t note;
};

// Those with the same time keep their order. It is quick if they are a few runs that are in order.
void sort_by_time(std::vector<TimedIndex>& keys, std::vector<TimedIndex>& scratch);

// A place in the order of all rows. A batch's rank orders rows that have the same time.
struct RowPosition {
    uint64_t time = 0;
    size_t rank = 0;
    size_t row = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that <=> is compared with for one
    friend auto operator<=>(const RowPosition&, const RowPosition&) = default;
};

// The columns that come before a row's own. The last is twice the tail's size, plus one for text.
namespace row_column {
enum : size_t { time, tail_start, tail_kind, first_own };
}

// One thread collects a chunk's rows here, in any order.
class TimedRows {
public:
    // All rows are of one type, of this many bytes. It must be made of 64-bit words.
    explicit TimedRows(size_t row_size) : width_(row_column::first_own + row_size / 8) {}

    // What was added to `tail` since the last row is this one's. `output_size` is a guess of how
    // many bytes will be made of it.
    template <typename Row>
    void add(uint64_t time, const Row& row, size_t output_size) {
        const auto* const own = reinterpret_cast<const std::byte*>(&row);
        uint64_t* const words = start_row(time, false, output_size);
#pragma GCC unroll 16
        for (size_t i = 0; i < sizeof(Row) / 8; i++)
            words[row_column::first_own + i] = load<uint64_t>(own + 8 * i, false);
    }

    // What was added to `tail` since the last row, if anything, is output as it is.
    void add_text(uint64_t time) {
        if (tail.size() > tail_start_)
            start_row(time, true, tail.size() - tail_start_);
    }

    LineBuffer tail;

private:
    friend class PackedRows;

    uint64_t* start_row(uint64_t time, bool is_text, size_t output_size) {
        const size_t index = keys_.size();
        if (words_.size() < (index + 1) * width_) [[unlikely]]
            words_.resize((index + 1 + index / 4 + 64) * width_);
        uint64_t* const words = words_.data() + index * width_;
        words[row_column::time] = time;
        words[row_column::tail_start] = tail_start_;
        words[row_column::tail_kind] = 2 * (tail.size() - tail_start_) + (is_text ? 1 : 0);
        tail_start_ = tail.size();
        TimedIndex& key = keys_.emplace_back();
        key.time = time;
        key.index = static_cast<uint32_t>(index);
        key.note = static_cast<uint32_t>(std::min<size_t>(output_size, UINT32_MAX));
        return words;
    }
    void clear();

    const size_t width_;
    std::vector<uint64_t> words_;
    // The note is the row's output size.
    std::vector<TimedIndex> keys_, scratch_;
    size_t tail_start_ = 0;
};

// A batch: one chunk's rows, sorted and packed. Any number of threads can read it.
class PackedRows {
public:
    // A position after a row, and the output of the rows since the mark before it.
    struct Mark {
        RowPosition position;
        size_t output_size;
    };

    // Takes the rows, and leaves `rows` empty. Those before `earliest` count as of that time. There
    // is a mark for each `mark_spacing` bytes of output, and one after the last row.
    PackedRows(TimedRows& rows, uint64_t earliest, size_t rank, size_t mark_spacing);

    size_t size() const { return size_; }
    size_t rank() const { return rank_; }
    const std::vector<Mark>& marks() const { return marks_; }

private:
    friend class TimeSlice;

    struct Column {
        // In a packed row, in bytes.
        size_t offset;
        uint64_t mask;
        // The high bytes, which all rows have.
        uint64_t common;

        uint64_t of(const std::byte* row) const {
            return common |
                   (load<uint64_t>(row + offset, std::endian::native == std::endian::big) & mask);
        }
    };

    void choose_columns(const TimedRows& rows);
    void set_marks(std::span<const TimedIndex> keys, size_t spacing);
    uint64_t time_at(size_t row) const;
    // For a position in this batch, a row of its very time counts as before it.
    bool is_before(uint64_t time, const RowPosition& position) const {
        return rank_ <= position.rank ? time <= position.time : time < position.time;
    }
    size_t rows_before(const RowPosition& position) const;
    const std::byte* row_at(size_t row) const { return packed_.get() + row * stride_; }

    const uint64_t earliest_;
    const size_t rank_;
    const size_t size_;
    size_t stride_ = 0;
    std::vector<Column> columns_;
    std::unique_ptr<std::byte[]> packed_;
    std::string tails_;
    std::vector<Mark> marks_;
};

// The rows of all batches between two positions, in order. Each thread has its own.
class TimeSlice {
public:
    // `batches` are in order of rank, and must outlive the use of the slice.
    void gather(std::span<const PackedRows* const> batches, const RowPosition& from,
                const RowPosition& until);

    // Appends each row that is text to `out`, and calls `visit(time, row, tail)` for the others.
    template <typename Row, typename Visit>
    void write(LineBuffer& out, const Visit& visit) const {
        for (const TimedIndex& key : keys_) {
            const PackedRows& batch = *batches_.data()[key.note];
            const PackedRows::Column* const columns = batch.columns_.data();
            const std::byte* const row = batch.row_at(key.index);
            std::string_view tail;
            if (!batch.tails_.empty()) {
                const uint64_t kind = columns[row_column::tail_kind].of(row);
                tail = {batch.tails_.data() + columns[row_column::tail_start].of(row), kind / 2};
                if (kind % 2 != 0) {
                    out << tail;
                    continue;
                }
            }
            std::array<uint64_t, sizeof(Row) / 8> own;
#pragma GCC unroll 16
            for (size_t i = 0; i < own.size(); i++)
                own[i] = columns[row_column::first_own + i].of(row);
            visit(columns[row_column::time].of(row), std::bit_cast<Row>(own), tail);
        }
    }

private:
    std::span<const PackedRows* const> batches_;
    // The note is an index in `batches_`.
    std::vector<TimedIndex> keys_, scratch_;
};

}  // namespace perfx
