// SPDX-License-Identifier: GPL-2.0
// Loops over several threads. The first exception ends the loop, and reaches the caller.
#pragma once

#include <cstddef>
#include <functional>

namespace perfx {

// `worker` is below the number of jobs, and no two calls have the same one at once.
using ParallelWork = std::function<void(size_t index, unsigned worker)>;

// One for each CPU that this process may use, up to where more stop paying.
unsigned default_jobs();

void parallel_for(size_t count, unsigned jobs, const ParallelWork& work);

// For items that are too quick to be handed out one by one.
void parallel_in_batches(size_t count, unsigned jobs,
                         const std::function<void(size_t index)>& work);

// As parallel_for(), and `consume` then sees each index, in order and one at a time. An index is
// not begun until the one that is twice `jobs` before it has been consumed.
void parallel_in_order(size_t count, unsigned jobs, const ParallelWork& produce,
                       const std::function<void(size_t index)>& consume);

}  // namespace perfx
