// SPDX-License-Identifier: GPL-2.0
// Gathers single calls, by any method, until the end of an interval.
#pragma once

#include "live/irq/irq_counters.h"

namespace perfx {

class CallLog {
public:
    explicit CallLog(const IrqCounting& how)
        : slower_than_(how.slower_than), by_task_(how.by_task) {}

    // The least duration of a call that add() has a use for, or 0 if it has none for any.
    uint64_t threshold() const { return by_task_ ? 1 : slower_than_; }

    void add(HandlerCall call);
    // For a method that has added up a task's calls itself.
    void add(const TaskLoss& loss);
    CallNews take();

private:
    const uint64_t slower_than_;
    const bool by_task_;
    CallNews news_;
    // By the thread, the source and the handler's name.
    std::map<std::tuple<int, int, std::string>, TaskLoss> tasks_;
};

// Adds `more` to `slowest`, which keeps the slowest few, each once and the slowest first.
void keep_slowest(std::vector<HandlerCall>& slowest, std::span<const HandlerCall> more);

}  // namespace perfx
