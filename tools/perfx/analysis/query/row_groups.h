// SPDX-License-Identifier: GPL-2.0
// Tells which rows one event's counts belong to.
//
// A sample has its own row, and with --children one for each of its callers, which differs from it
// only in the keys that are `of_code`. So the values of those keys are numbered as one group, and
// the values of the rest as another. A row is then the two numbers in one word, and a caller's row
// takes one look-up by the frame's number.
#pragma once

#include "analysis/query/counts.h"
#include "analysis/query/key_column.h"
#include "base/sharded/shared_numbers.h"

namespace perfx {

class RowGroups {
public:
    // Keeps the references.
    RowGroups(const Naming& naming, const Query& query, const SampleCounts& counts,
              std::span<const ShardedTable::Entry> entries);

    std::span<const ShardedTable::Entry> entries() const { return entries_; }
    // In the order of Query::keys().
    const std::vector<KeyColumn>& columns() const { return columns_; }
    // The number that a row has in one of those.
    uint32_t number_in(size_t column, uint64_t row) const;

    bool has_own_row(size_t entry) const {
        return (entries_[entry].key()[0] & only_callers_flag) == 0;
    }
    uint64_t own_row(size_t entry) const { return row_of(entry, entry); }
    // Sets `frames` to the entry's, in the order in which they are shown.
    void list_frames(size_t entry, std::vector<uint32_t>& frames) const;
    // Calls `visit(row, position)` for each of those that has a row. With recursion, rows repeat.
    template <typename Visit>
    void for_each_caller(size_t entry, std::span<const uint32_t> frames, const Visit& visit) const {
        for (uint32_t i = 0; with_callers_ && i < frames.size(); i++) {
            if (frame_has_row_[frames[i]] != 0)
                visit(row_of(entry, entries_.size() + frames[i]), i);
        }
    }

private:
    // An item is an entry, or after those a frame. A group of one column has that one's numbers.
    struct Group {
        std::vector<size_t> columns;
        NumberedKeys keys;
    };

    uint64_t row_of(size_t entry, size_t item) const {
        return uint64_t{rest_.keys.numbers[entry]} << 32 | code_.keys.numbers[item];
    }
    bool has_words(size_t item) const {
        return item < entries_.size() || frame_has_row_[item - entries_.size()] != 0;
    }
    void find_frames_with_rows();
    void number(Group& group, size_t items);

    const Query& query_;
    const SampleCounts& counts_;
    const std::span<const ShardedTable::Entry> entries_;
    const unsigned jobs_;
    const bool with_callers_;
    std::vector<KeyColumn> columns_;
    std::vector<uint8_t> frame_has_row_;
    // For each column in a group of several, each item's number.
    std::vector<LargeVector<uint32_t>> numbers_;
    Group code_, rest_;
};

}  // namespace perfx
