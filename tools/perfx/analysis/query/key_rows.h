// SPDX-License-Identifier: GPL-2.0
// Makes the rows of any query from its counts.
//
// An entry of the counts is not yet a row. Different words can have one name, and with --children
// an entry also counts toward a row for each of its callers. So each key's words first become a
// number in that key's KeyColumn, and a row is a distinct tuple of such numbers. Only the rows
// that reach the percent limit are named. They are then sorted by one term at a time, as integers:
// a key's cells are sorted once, so that a cell's index is its rank.
#pragma once

#include <bit>

#include "analysis/query/profile.h"

namespace perfx {

// Rows that are stored whole.
struct KeyRows : ProfileRows {
    size_t size() const override { return sums.size(); }
    std::span<const Sums> extremes() const override { return sums; }

    void read(size_t first, std::span<Sums> out, std::span<ColumnValues> keys) const override {
        std::copy_n(&sums[first], out.size(), out.begin());
        for (size_t i = 0; i < keys.size(); i++)
            keys[i].cells.assign(&cells[i][first], &cells[i][first] + out.size());
    }

    LargeVector<Sums> sums;
    // For each key, each row's cell.
    std::vector<std::vector<uint32_t>> cells;
};

// Where a row comes by a figure, least first. Doubles that are not negative order as their bits do.
inline uint64_t rank_by_figure(const Figure& figure, const Sums& sums) {
    return ~(figure.kind == Figure::Kind::mean ? std::bit_cast<uint64_t>(mean_of(sums, figure.sum))
                                               : sums[figure.sum]);
}

// Cells that no row has would still widen their column.
void drop_unused_cells(std::vector<Cell>& distinct, std::vector<uint32_t>& of_row);
// Gives each row a cell of its own, with its key's value times its samples.
void multiply_by_samples(std::vector<Cell>& distinct, std::vector<uint32_t>& of_row,
                         std::span<const Sums> sums);

// Uses up `counts`, which must not be split.
void fill_key_rows(const Session& session, const Query& query, SampleCounts& counts,
                   const ProfilesByEvent& events);

}  // namespace perfx
