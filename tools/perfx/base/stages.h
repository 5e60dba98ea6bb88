// SPDX-License-Identifier: GPL-2.0
// Times the stages of a command, if PERFX_STAGES is set, and prints them on stderr at the end.
//
// A stage's serial time is what it would still take with any number of CPUs. That is all its CPU
// time outside parallel loops, and for each loop the longest item or the sum of the steps that must
// run in order, whichever is more. CPU time does not depend on how many CPUs there are, so a small
// machine can tell how a large one would fare.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace perfx {

// Ends the current stage. Only the main thread may call this, and inside a loop it does nothing.
// `name` must be a literal, and stages with one name are added up.
void begin_stage(std::string_view name);
void print_stages();

// Accounts for one parallel loop, for as long as it lives. A loop inside another is a part of the
// outer loop's item.
class LoopTimer {
public:
    explicit LoopTimer(bool is_parallel);
    LoopTimer(const LoopTimer&) = delete;
    ~LoopTimer();

    // A thread calls these around each item.
    uint64_t begin_item() const;
    void end_item(uint64_t begun);

private:
    bool is_timed_;
    uint64_t cpu_at_start_ = 0;
    std::atomic<uint64_t> longest_item_ = 0;
};

// Marks a step inside a parallel loop that only one thread can take at a time.
class SerialStep {
public:
    SerialStep();
    SerialStep(const SerialStep&) = delete;
    ~SerialStep();

private:
    uint64_t begun_;
};

}  // namespace perfx
