// SPDX-License-Identifier: GPL-2.0
// Reports by data address, which have nearly as many rows as there are samples. Their rows are
// sorted once for all events, as integers, and get their cells only while they are written.
#pragma once

#include "analysis/profile.h"

namespace perfx {

bool suits_address_rows(const Query& query);

// `counts` is split, and is used up. `events` are those that have samples, by their indexes.
void fill_address_rows(const Session& session, const Query& query, Counts& counts,
                       const std::map<uint32_t, EventProfile*>& events);

}  // namespace perfx
