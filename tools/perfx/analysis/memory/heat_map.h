// SPDX-License-Identifier: GPL-2.0
// Accesses by physical address and time, on the finest grid that has a bounded size.
#pragma once

#include "analysis/session/pass.h"
#include "analysis/session/selection.h"

namespace perfx {

struct HeatMap {
    static constexpr size_t most_rows = 160;
    static constexpr size_t most_columns = 160;

    // A row of the kernel's image can start at this plus its offset there. No memory is so high.
    static constexpr uint64_t image_base = uint64_t{1} << 63;

    struct Cell {
        uint32_t row;
        uint32_t column;
        uint64_t samples;
        uint64_t weight;
    };

    // Only addresses that were sampled have a row, so holes in memory cost no detail.
    std::vector<uint64_t> row_starts;
    uint64_t row_bytes = 0;
    // In nanoseconds.
    uint64_t start_time = 0;
    uint64_t column_time = 0;
    size_t column_count = 0;
    // Those that have samples, by row and then by column.
    std::vector<Cell> cells;
    uint64_t unresolved_samples = 0;
    // The kernel's image has rows of its own, from `image_base` on.
    bool has_image_apart = false;
};

// With `image_apart`, the map does not tell where in physical memory the kernel was loaded.
Pending<HeatMap> make_heat_map(Pass& pass, const Selection& selection, bool image_apart);

}  // namespace perfx
