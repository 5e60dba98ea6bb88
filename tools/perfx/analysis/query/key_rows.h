// SPDX-License-Identifier: GPL-2.0
// Makes the rows of any query from its counts.
//
// An entry of the counts is not yet a row. Different words can have one name, and with --children
// an entry also counts toward a row for each of its callers. So each key's words first become a
// number in that key's KeyColumn, and a row is a distinct tuple of such numbers. Only the rows
// that reach the percent limit are named. They are then sorted by one term at a time, as integers:
// a key's cells are sorted once, so that a cell's index is its rank.
#pragma once

#include "analysis/query/profile.h"

namespace perfx {

// Uses up `counts`, which must not be split.
void fill_key_rows(const Session& session, const Query& query, SampleCounts& counts,
                   const ProfilesByEvent& events);

}  // namespace perfx
