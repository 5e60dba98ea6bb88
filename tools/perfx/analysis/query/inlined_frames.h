// SPDX-License-Identifier: GPL-2.0
// Makes frames of inlined calls, after the samples have been counted.
//
// Pass 2 keeps the address of each frame whose binary has DWARF, and reads none of that. Here each
// distinct address is looked up once, on all threads. Then each distinct chain is written again
// with the inlined calls in it, and the chains that have become equal are merged.
#pragma once

#include "analysis/query/counts.h"

namespace perfx {

// Session::frames_at() for each of `frames`. The list is empty for a frame with no binary, and
// without `with_lines` for one whose binary can have no inlined calls.
std::vector<std::vector<SourceFrame>> source_frames_of(const std::vector<Location>& frames,
                                                       const Session& session, bool with_lines);

// Replaces the frames of `counts`, and the chains in its keys. As in perf, a sample whose event has
// no call chains keeps its one frame.
void expand_inlined_calls(SampleCounts& counts, const Session& session, const Query& query);

}  // namespace perfx
