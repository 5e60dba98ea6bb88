// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/order/timed_rows.h"

namespace perfx {
namespace {

constexpr bool is_big_endian = std::endian::native == std::endian::big;

// Which run has the next key cannot be predicted, so nothing here branches on it. Each step waits
// for the one before, so it works from both ends at once, for as long as no run can be used up.
void merge_runs(const TimedIndex* left, const TimedIndex* middle, const TimedIndex* end,
                TimedIndex* out) {
    const TimedIndex *left_end = middle, *right = middle, *right_end = end;
    TimedIndex* out_end = out + (end - left);
    while (left != left_end && right != right_end) {
        for (ptrdiff_t steps = std::min(left_end - left, right_end - right); steps > 0; steps--) {
            const auto takes_right = static_cast<ptrdiff_t>(right->time < left->time);
            *out++ = left[(right - left) & -takes_right];
            right += takes_right;
            left += 1 - takes_right;

            const auto takes_left = static_cast<ptrdiff_t>(right_end[-1].time < left_end[-1].time);
            *--out_end = right_end[((left_end - right_end) & -takes_left) - 1];
            left_end -= takes_left;
            right_end -= 1 - takes_left;
        }
    }
    std::copy(right, right_end, std::copy(left, left_end, out));
}

// Sets the bits of `varying` in which `row` differs from `model`, two words at a time.
void add_differences(const uint64_t* row, const uint64_t* model, size_t count, uint64_t* varying) {
    using TwoColumns = uint64_t __attribute__((vector_size(16)));
    const auto at = [](const uint64_t* words) {
        TwoColumns both;
        std::memcpy(&both, words, sizeof(both));
        return both;
    };
    size_t i = 0;
    for (; i + 2 <= count; i += 2) {
        const TwoColumns bits = at(varying + i) | (at(row + i) ^ at(model + i));
        std::memcpy(varying + i, &bits, sizeof(bits));
    }
    if (i < count)
        varying[i] |= row[i] ^ model[i];
}

}  // namespace

void sort_by_time(std::vector<TimedIndex>& keys, std::vector<TimedIndex>& scratch) {
    std::vector<size_t> ends;
    const TimedIndex* const first = keys.data();
    for (size_t i = 1; i < keys.size(); i++) {
        if (first[i].time < first[i - 1].time)
            ends.push_back(i);
    }
    if (ends.empty())
        return;
    ends.push_back(keys.size());
    scratch.resize(keys.size());
    while (ends.size() > 1) {
        size_t merged = 0;
        for (size_t i = 0, start = 0; i < ends.size(); i += 2) {
            const size_t end = ends[std::min(i + 1, ends.size() - 1)];
            merge_runs(keys.data() + start, keys.data() + ends[i], keys.data() + end,
                       scratch.data() + start);
            start = ends[merged++] = end;
        }
        ends.resize(merged);
        keys.swap(scratch);
    }
}

void TimedRows::clear() {
    keys_.clear();
    tail_start_ = 0;
    tail.clear_and_trim();
}

PackedRows::PackedRows(TimedRows& rows, uint64_t earliest, size_t rank, size_t mark_spacing)
    : earliest_(earliest), rank_(rank), size_(rows.keys_.size()), tails_(rows.tail.view()) {
    if (size_ > 0) {
        sort_by_time(rows.keys_, rows.scratch_);
        set_marks(rows.keys_, mark_spacing);
        choose_columns(rows);
        // Each column is written as a whole word, and the next one overwrites what is too much.
        packed_ = std::make_unique_for_overwrite<std::byte[]>(size_ * stride_ + sizeof(uint64_t));
        std::memset(&packed_[size_ * stride_], 0, sizeof(uint64_t));
        // Each column that varies, and its offset.
        std::vector<std::pair<size_t, size_t>> varying;
        for (size_t i = 0; i < columns_.size(); i++) {
            if (columns_[i].mask != 0)
                varying.emplace_back(i, columns_[i].offset);
        }
        std::byte* out = packed_.get();
        for (const TimedIndex& key : rows.keys_) {
            const uint64_t* const words = rows.words_.data() + key.index * rows.width_;
            for (const auto& [index, offset] : varying) {
                const uint64_t low_first =
                    is_big_endian ? byte_swapped(words[index]) : words[index];
                std::memcpy(out + offset, &low_first, sizeof(low_first));
            }
            out += stride_;
        }
    }
    rows.clear();
}

void PackedRows::choose_columns(const TimedRows& rows) {
    const size_t width = rows.width_;
    const uint64_t *const first = rows.words_.data(), *const end = first + size_ * width;
    // Text has only the columns that come before a row's own.
    const auto is_text = [](const uint64_t* row) { return row[row_column::tail_kind] % 2 != 0; };
    std::vector<uint64_t> model(first, first + width), varying(width);
    bool has_own_model = false;
    for (const uint64_t* row = first; row != end; row += width) {
        const size_t count = is_text(row) ? row_column::first_own : width;
        if (!has_own_model && !is_text(row)) [[unlikely]] {
            std::copy(row + row_column::first_own, row + width,
                      model.begin() + row_column::first_own);
            has_own_model = true;
        }
        add_differences(row, model.data(), count, varying.data());
    }

    columns_.reserve(width);
    for (size_t i = 0; i < width; i++) {
        const size_t size = (static_cast<size_t>(std::bit_width(varying[i])) + 7) / 8;
        const uint64_t mask = size == 0 ? 0 : UINT64_MAX >> (64 - 8 * size);
        columns_.push_back({stride_, mask, model[i] & ~mask});
        stride_ += size;
    }
}

// Each batch starts at another point of the spacing. Otherwise the marks of CPUs that are sampled
// alike would all come at once, with far too much output between them.
void PackedRows::set_marks(std::span<const TimedIndex> keys, size_t spacing) {
    size_t output = (rank_ * 0x9e3779b97f4a7c15 >> 32) * spacing >> 32;
    size_t row = 0;
    for (const TimedIndex& key : keys) {
        output += key.note;
        if (++row == size_ || output >= spacing) {
            marks_.push_back(
                {{std::max(key.time, earliest_), rank_, row}, output - output % spacing});
            output %= spacing;
        }
    }
}

inline uint64_t PackedRows::time_at(size_t row) const {
    return std::max(earliest_, columns_.data()[row_column::time].of(row_at(row)));
}

size_t PackedRows::rows_before(const RowPosition& position) const {
    if (position.rank == rank_)
        return position.row;
    // The marks narrow the search, and are far more likely to be in the cache.
    const auto later = std::ranges::lower_bound(marks_, position, {}, &Mark::position);
    if (later == marks_.end())
        return size_;
    size_t least = later == marks_.begin() ? 0 : later[-1].position.row;
    for (size_t count = later->position.row - least; count > 1; count -= count / 2)
        least += is_before(time_at(least + count / 2 - 1), position) ? count / 2 : 0;
    return least;
}

void TimeSlice::gather(std::span<const PackedRows* const> batches, const RowPosition& from,
                       const RowPosition& until) {
    batches_ = batches;
    size_t count = 0;
    for (uint32_t number = 0; number < batches.size(); number++) {
        const PackedRows& batch = *batches[number];
        const size_t first = batch.rows_before(from);
        const size_t end = until.rank == batch.rank_ ? until.row : batch.size_;
        for (size_t row = first; row < end; row++) {
            const uint64_t time = batch.time_at(row);
            if (!batch.is_before(time, until))
                break;
            if (count == keys_.size()) [[unlikely]]
                keys_.resize(count + 256);
            keys_[count++] = {time, static_cast<uint32_t>(row), number};
        }
    }
    keys_.resize(count);
    sort_by_time(keys_, scratch_);
}

}  // namespace perfx
