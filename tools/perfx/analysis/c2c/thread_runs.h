// SPDX-License-Identifier: GPL-2.0
// When each thread was running, as its samples show: a thread that a clock found on one CPU at two
// ticks in a row ran all the time in between.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace perfx {

class ThreadRuns {
public:
    // `tick` is the time between the samples of a running thread, in nanoseconds.
    explicit ThreadRuns(uint64_t tick) : tick_(tick), longest_gap_(tick + tick / 4) {}

    // Samples can come in any order, but take less memory in order of time.
    void add(int tid, int cpu, uint64_t time);
    void add_all(const ThreadRuns& other);
    // Must be called between the last sample and the first question.
    void finish();

    bool was_running(int tid, int cpu, uint64_t time) const;
    // An estimate of the nanoseconds during which at least two threads ran. It is 0 unless they
    // surely did.
    uint64_t parallel_time() const;

private:
    struct Run {
        uint64_t first, last;
    };

    static uint64_t key_of(int tid, int cpu) {
        return uint64_t{static_cast<uint32_t>(tid)} << 32 | static_cast<uint32_t>(cpu);
    }

    uint64_t tick_, longest_gap_;
    std::unordered_map<uint64_t, std::vector<Run>> runs_;
};

}  // namespace perfx
