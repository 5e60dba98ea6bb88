// SPDX-License-Identifier: GPL-2.0
// The sorted rows of a report by data address, as each event's ProfileRows.
//
// All events share one list of packed rows. While each block of it is sorted, we note how many rows
// each event has there, and which cells those use. So a row is found by its number with two binary
// searches and a scan of one block, whether that is in memory or in a file.
#pragma once

#include "analysis/query/address_layout.h"
#include "analysis/query/profile.h"
#include "analysis/spill/range_sorter.h"

namespace perfx {

// Sorts the rows that `sorter` holds, and gives each event its first `most_rows`.
void sort_packed_rows(RangeSorter& sorter, std::shared_ptr<const BlockStore> store,
                      std::shared_ptr<const AddressLayout> layout, size_t most_rows,
                      const ProfilesByEvent& events);

}  // namespace perfx
