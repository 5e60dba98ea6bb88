// SPDX-License-Identifier: GPL-2.0
// Pass 1 over compressed records. No unpacked copy is made.
//
// The rest of the tool sees the stream as if each compressed record had been replaced by what it
// holds, and all offsets are offsets in that. The file is cut into two kinds of stretches:
//
// - A frame with a summary, as perfx writes it, is one chunk. Pass 1 takes what it needs from the
//   summary, and the thread that reads the chunk unpacks it. See frame_summary.h.
// - All else is a run that can only be unpacked from its start: perf's endless frame, or one of
//   ours that is unfinished, damaged or has traces in between. Pass 1 unpacks it a few megabytes at
//   a time, and each later pass does so again. See unpacked_source.h.
#pragma once

#include "perfdata/recording.h"

namespace perfx {

bool has_compressed_records(const Scan& scan);

// Replaces `stream`, of which `packed` is the scan, by its unpacked form. Returns the scan of that.
Scan decompress(Stream& stream, uint32_t stream_number, Scan packed, const EventSet& events,
                unsigned jobs, Progress& progress);

// Whether a few chunks from all over the recording can be had without unpacking the rest.
bool has_random_access(const Recording& recording);

// The numbers of all chunks, in the order in which `jobs` threads get through them soonest. One
// compressed stream keeps only one thread unpacking, so several take turns.
std::vector<size_t> quickest_chunk_order(const Recording& recording, unsigned jobs);

// While it lives, chunks are expected in order of their earliest time, and not in the file's.
class ExpectTimeOrder {
public:
    ExpectTimeOrder(const Recording& recording, unsigned jobs);
    ExpectTimeOrder(const ExpectTimeOrder&) = delete;
    ~ExpectTimeOrder();

private:
    const Recording& recording_;
    const size_t budget_;
};

}  // namespace perfx
