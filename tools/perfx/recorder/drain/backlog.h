// SPDX-License-Identifier: GPL-2.0
// The bounds on the memory in which records wait for a slower stage of the recorder, and on the
// threads that put them there.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace perfx {

// Any thread may use it.
struct Backlog {
    explicit Backlog(size_t most_bytes) : limit(most_bytes) {}

    const size_t limit;
    std::atomic<size_t> bytes = 0;
    // A ring was left alone because `bytes` had reached `limit`.
    std::atomic<bool> has_been_full = false;
};

// The least of the machine's memory, the limits of this process's cgroups, `ulimit -m` and
// `ulimit -v`, in bytes.
uint64_t memory_within_limits();

// An eighth of the threads that this process's limits allow. The command shares those limits.
uint64_t threads_to_spare();

// The limit for each of the recorder's two queues. `ring_bytes` is the size of all rings together.
size_t backlog_limit(uint64_t ring_bytes, uint64_t memory);

}  // namespace perfx
