// SPDX-License-Identifier: GPL-2.0
// Why perf_event_open() said no. Its errno alone seldom tells.
#pragma once

#include <optional>
#include <string_view>

#include "base/error.h"
#include "model/event.h"

namespace perfx {

// Where an event counts: a thread, a CPU, or a thread while it is on a CPU. -1 is any.
struct CounterScope {
    int thread = -1;
    int cpu = -1;
};

// What decides whether this process may open an event.
struct Privileges {
    std::optional<int> paranoid;  // missing if the kernel has no perf events
    bool capable = false;         // CAP_PERFMON or CAP_SYS_ADMIN, and not just in a container
    bool seccomp = false;
    // How to become capable.
    std::string remedy = "run as root";

    static Privileges of_this_process();
};

// For EACCES, EPERM and ENOSYS.
Error explain_denial(int error, const Event& event, CounterScope scope,
                     const Privileges& privileges);

// For an errno which says that this machine cannot count the event.
Error explain_unsupported(int error, const Event& event);

Error no_core_pmu(std::string_view event, std::string_view verb = "count");

}  // namespace perfx
