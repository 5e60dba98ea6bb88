// SPDX-License-Identifier: GPL-2.0
// The comparison of two profiles, and the words on what a comparison leaves out.
#pragma once

#include "analysis/baseline/baseline.h"
#include "output/views/document.h"
#include "output/views/report_table.h"

namespace perfx {

// A table for each pair of events of which either has samples, and the notes on them.
Document comparison_document(Both<Profile> profiles, CommonView view, const Query& query,
                             const ReportLayout& layout, const Comparison& how);

// Adds the view's sentences to the notes, and its list to JSON.
void add_left_out(const CommonView& view, Document& document);

}  // namespace perfx
