// SPDX-License-Identifier: GPL-2.0
// Gathers the call chains that are shown beneath a report's rows.
#pragma once

#include "analysis/query/frame_labels.h"
#include "analysis/query/row_groups.h"

namespace perfx {

// Fills in CallGraphs::parts. `graphs` has the rows that get a graph, each under its word, and the
// graph's number as its value.
std::vector<CallGraphs::Part> gather_chains(const RowGroups& groups, const KeyTable& graphs,
                                            const FrameLabels& labels, unsigned jobs);

}  // namespace perfx
