// SPDX-License-Identifier: GPL-2.0
// The part of a recording that another one could have seen too. A comparison leaves out the rest.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace perfx {

// Why a sample is outside that part.
enum class Unseen : uint8_t {
    no,
    kernel,
    user_space,
    hypervisor,
    guests,
    host,
    idle,
    latency,
    operations,
    interrupts,
    cpus,
    threads,
    new_threads,
    count,
};

struct EventVisibility {
    // By a sample's PERF_RECORD_MISC_* mode.
    std::array<Unseen, 8> modes{};
    bool hides_idle = false;
    // Those in Visibility::new_threads.
    bool hides_new_threads = false;
    uint64_t least_weight = 0;
    // PERF_MEM_OP_LOAD, PERF_MEM_OP_STORE, and PERF_MEM_OP_NA for any other operation.
    uint64_t hidden_operations = 0;

    // These two limit call chains. There is a bit for each mode whose frames are left out.
    unsigned hidden_frames = 0;
    size_t most_frames = SIZE_MAX;
};

// Each optional list has what is visible, and without it everything is.
struct Visibility {
    // By the event's index.
    std::vector<EventVisibility> events;
    // The threads that began during the recording.
    std::set<int> new_threads;
    // Values of Sample::handler.
    std::optional<std::set<uint32_t>> handlers;
    std::optional<std::set<int>> cpus, pids;
    std::optional<std::set<std::string, std::less<>>> thread_names;
};

}  // namespace perfx
