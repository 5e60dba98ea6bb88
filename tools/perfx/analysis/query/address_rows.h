// SPDX-License-Identifier: GPL-2.0
// Makes the rows of a report by data address, which has nearly as many rows as there are samples.
//
// Such a report can outgrow memory, and naming each row would cost more than reading the recording.
// So a row is only ever a few packed words, which analysis/spill/ keeps within a budget:
//
// 1. Pass 2 appends an entry for each sample to a pile that its hash picks (address_counts.h).
// 2. The few values of the other keys are named and sorted. That fixes how a row is packed, so that
//    the order of its words is its order in the table (address_layout.h).
// 3. Each pile is added up by one thread, which deals its rows out by range (address_rows.cpp). The
//    events of an SPE trace share a row wherever they have the same sums, which is nearly always.
// 4. Each range is sorted by one thread, and indexed for each event (packed_rows.h).
//
// An address with no symbol never gets a cell: it stays a BareAddress, which is formatted while it
// is written.
#pragma once

#include "analysis/query/profile.h"

namespace perfx {

// The query must have an address among its keys, and be ordered by plain sums and then by keys.
bool suits_address_rows(const Query& query);

// Uses up `by_address`, which count_samples() filled while it made `counts`.
void fill_address_rows(AddressCounts& by_address, const Query& query, const SampleCounts& counts,
                       const ProfilesByEvent& events);

}  // namespace perfx
