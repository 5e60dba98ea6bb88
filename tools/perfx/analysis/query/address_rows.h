// SPDX-License-Identifier: GPL-2.0
// Makes the rows of a report by data address, which has nearly as many rows as there are samples.
//
// Merging the threads' tables and naming every row would cost more than reading the recording. So
// the counts come split (see SplitCounts): an entry is its address words, and the numbers of two
// groups that stand for all its other keys. There are few groups, so they are named and sorted
// first, and the ranks of their cells are packed into integers. All threads' entries are then
// sorted together by those integers and the addresses, which also brings equal entries side by
// side. Each event picks its rows from that one order, and a stable radix sort by its sums puts
// them in their final order. An address with no symbol never gets a cell: it stays a BareAddress,
// which is formatted while it is written.
#pragma once

#include "analysis/query/profile.h"

namespace perfx {

// The query must have an address among its keys, and be ordered by plain sums and then by keys.
bool suits_address_rows(const Query& query);

// Uses up `counts`, which must be split.
void fill_address_rows(const Session& session, const Query& query, SampleCounts& counts,
                       const ProfilesByEvent& events);

}  // namespace perfx
