// SPDX-License-Identifier: GPL-2.0
// The kernel threads that run handlers.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

struct IrqThread {
    int tid;
    int irq;
    // As far as the thread's name has room for it.
    std::string handler;
};

// Nothing unless the task `tid`, which is called `name`, is or was such a thread.
std::optional<IrqThread> irq_thread_named(int tid, std::string_view name);
std::vector<IrqThread> find_irq_threads();

// The IRQs that have a kernel thread for a part, or with forced threading all, of their work.
std::set<int> threaded_irqs();

// There softirqs can be preempted.
bool is_real_time_kernel();

}  // namespace perfx
