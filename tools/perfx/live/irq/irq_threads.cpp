// SPDX-License-Identifier: GPL-2.0
#include "live/irq/irq_threads.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/proc_pids.h"
#include "base/ranges.h"
#include "base/text.h"
#include "live/host/processes.h"

namespace perfx {

std::optional<IrqThread> irq_thread_named(int tid, std::string_view name) {
    constexpr int kthreadd = 2;
    // Such a thread is called "irq/NUMBER-HANDLER".
    constexpr std::string_view prefix = "irq/";
    const size_t dash = name.find('-');
    if (!name.starts_with(prefix) || dash == std::string::npos)
        return std::nullopt;
    const auto irq = parse_unsigned(name.substr(prefix.size(), dash - prefix.size()));
    const auto status = status_of(tid);
    if (!irq || *irq > max_range_value || (status && status->parent != kthreadd))
        return std::nullopt;
    return IrqThread{tid, static_cast<int>(*irq), std::string(name.substr(dash + 1))};
}

std::vector<IrqThread> find_irq_threads() {
    std::vector<IrqThread> found;
    for (const int pid : all_processes()) {
        if (auto thread =
                irq_thread_named(pid, read_text(proc_directory(pid) + "/comm").value_or("")))
            found.push_back(std::move(*thread));
    }
    return found;
}

std::set<int> threaded_irqs() {
    std::set<int> irqs;
    for (const IrqThread& thread : find_irq_threads())
        irqs.insert(thread.irq);
    return irqs;
}

bool is_real_time_kernel() {
    utsname system{};
    return uname(&system) == 0 &&
           std::string_view(system.version).find("PREEMPT_RT") != std::string_view::npos;
}

}  // namespace perfx
