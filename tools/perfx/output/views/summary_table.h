// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/memory/access_summary.h"
#include "output/views/document.h"
#include "table/table.h"

namespace perfx {

Table summary_table(const AccessSummary& summary);

// For a table beside it: cuts long names, and hides the columns that say nothing.
void make_narrow(Table& table);

// The sentence on the samples that a memory view leaves out.
std::string non_access_note(uint64_t count);
// Adds that to the notes, and the count to JSON, unless it is 0.
bool is_non_access_note(const std::string& note);
void add_non_accesses(uint64_t count, Document& document);

}  // namespace perfx
