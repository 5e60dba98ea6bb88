// SPDX-License-Identifier: GPL-2.0
#include "base/stages.h"

#include <algorithm>
#include <cstdlib>
#include <fmt/core.h>
#include <unistd.h>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/file.h"

namespace perfx {
namespace {

// In nanoseconds.
struct StageTimes {
    std::string_view name;
    uint64_t wall = 0;
    uint64_t cpu = 0;
    uint64_t serial = 0;
};

const bool stages_are_timed = getenv("PERFX_STAGES") != nullptr;

std::vector<StageTimes> all_stages;
// The clocks' readings when the current stage began. The first begins with the process.
StageTimes current_stage = {"start", nanoseconds_now(CLOCK_MONOTONIC)};
// The current stage's CPU time that is not serial.
uint64_t parallel_time = 0;

std::atomic<bool> is_in_a_loop = false;
// The sum of the current loop's serial steps, and this thread's part of it in its current item.
std::atomic<uint64_t> serial_steps = 0;
thread_local uint64_t own_serial_steps = 0;

}  // namespace

void begin_stage(std::string_view name) {
    if (!stages_are_timed || is_in_a_loop)
        return;
    const StageTimes began = std::exchange(
        current_stage,
        {name, nanoseconds_now(CLOCK_MONOTONIC), nanoseconds_now(CLOCK_PROCESS_CPUTIME_ID)});
    auto stage = std::ranges::find(all_stages, began.name, &StageTimes::name);
    if (stage == all_stages.end())
        stage = all_stages.insert(stage, {began.name});
    const uint64_t cpu = current_stage.cpu - began.cpu;
    stage->wall += current_stage.wall - began.wall;
    stage->cpu += cpu;
    stage->serial += cpu - std::exchange(parallel_time, 0);
}

void print_stages() {
    begin_stage("");
    for (const StageTimes& stage : all_stages)
        write_all(
            STDERR_FILENO,
            fmt::format("stage {:<8} {:9.1f} ms {:9.1f} ms of CPU {:9.1f} ms serial\n", stage.name,
                        static_cast<double>(stage.wall) / 1e6, static_cast<double>(stage.cpu) / 1e6,
                        static_cast<double>(stage.serial) / 1e6));
}

LoopTimer::LoopTimer(bool is_parallel)
    : is_timed_(stages_are_timed && is_parallel && !is_in_a_loop.exchange(true)) {
    if (is_timed_) {
        serial_steps = 0;
        cpu_at_start_ = nanoseconds_now(CLOCK_PROCESS_CPUTIME_ID);
    }
}

LoopTimer::~LoopTimer() {
    if (!is_timed_)
        return;
    const uint64_t cpu = nanoseconds_now(CLOCK_PROCESS_CPUTIME_ID) - cpu_at_start_;
    parallel_time += cpu - std::min(cpu, std::max<uint64_t>(longest_item_, serial_steps));
    is_in_a_loop = false;
}

uint64_t LoopTimer::begin_item() const {
    if (!is_timed_)
        return 0;
    own_serial_steps = 0;
    return nanoseconds_now(CLOCK_THREAD_CPUTIME_ID);
}

void LoopTimer::end_item(uint64_t begun) {
    if (!is_timed_)
        return;
    const uint64_t time = nanoseconds_now(CLOCK_THREAD_CPUTIME_ID) - begun - own_serial_steps;
    for (uint64_t longest = longest_item_;
         time > longest && !longest_item_.compare_exchange_weak(longest, time);) {
    }
}

SerialStep::SerialStep()
    : begun_(stages_are_timed ? nanoseconds_now(CLOCK_THREAD_CPUTIME_ID) : 0) {}

SerialStep::~SerialStep() {
    if (!stages_are_timed)
        return;
    const uint64_t time = nanoseconds_now(CLOCK_THREAD_CPUTIME_ID) - begun_;
    serial_steps += time;
    own_serial_steps += time;
}

}  // namespace perfx
