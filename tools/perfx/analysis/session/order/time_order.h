// SPDX-License-Identifier: GPL-2.0
// Turns chunks that overlap in time into one output in order of time, on many threads.
//
// There are three kinds of task, and each thread takes whichever is ready:
//
//   read    A chunk becomes a batch of sorted and packed rows (timed_rows.h). Chunks are begun in
//           order of their earliest time.
//   format  A slice of time is gathered from the batches that overlap it, sorted, and made into
//           text in a buffer of its own.
//   write   The slices' buffers go to the sink. Only this is done by one thread at a time.
//
// Slices are cut without a look at any row. A batch has a mark for every few kilobytes of its
// output, and a slice ends at the mark that makes it large enough. A mark is passed only once every
// chunk that starts before it has been read, and a batch is freed after the slice with its last
// mark. So what is in memory is the batches that overlap in time, about one for each recorded CPU,
// and a slice or two for each thread. A sink that blocks stops all the rest.
//
// Rows with the same time come in the order of their chunks' numbers, and then as they were added.
#pragma once

#include <functional>

#include "analysis/session/order/timed_rows.h"
#include "base/sink.h"

namespace perfx {

struct TimeOrderWork {
    // By the chunk's number. A row that is earlier than its chunk claims counts as of that time.
    std::vector<uint64_t> earliest;
    size_t row_size = 0;
    // `thread` is below the number of jobs, and no two calls have the same one at once.
    std::function<void(size_t chunk, unsigned thread, TimedRows& rows)> read;
    std::function<void(const TimeSlice& slice, unsigned thread, LineBuffer& out)> format;
    // In bytes of output. It is larger than a pipe, and fits in a core's cache.
    size_t slice_size = size_t{240} << 10;
};

// The sink gets the output of whole rows. The first exception ends all tasks, and is thrown on.
void merge_by_time(const TimeOrderWork& work, unsigned jobs, const Sink& sink);

}  // namespace perfx
