// SPDX-License-Identifier: GPL-2.0
#include "live/events/open_errors.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privilege.h"
#include "base/text.h"
#include "live/events/pmu.h"
#include "live/events/required_leaders.h"

namespace perfx {
namespace {

bool has_perf_capability() {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    if (syscall(SYS_capget, &header, sets.data()) != 0)
        return false;
    const auto has = [&](int capability) {
        return (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
    };
    return (has(CAP_PERFMON) || has(CAP_SYS_ADMIN)) && is_in_first_user_namespace();
}

const char* verb_for(const Event& event) {
    return event.attr.sample_period != 0 ? "sample" : "count";
}

Error lower_paranoia(std::string_view what, const Privileges& privileges, int needed) {
    return Error(fmt::format("no permission to {}: kernel.perf_event_paranoid is {}", what,
                             privileges.paranoid.value_or(-1)),
                 fmt::format("{}, or allow it: sysctl kernel.perf_event_paranoid={}",
                             privileges.remedy, needed));
}

}  // namespace

Privileges Privileges::of_this_process() {
    Privileges privileges;
    if (const auto level = read_text("/proc/sys/kernel/perf_event_paranoid"))
        privileges.paranoid = static_cast<int>(strtol(level->c_str(), nullptr, 10));
    privileges.capable = has_perf_capability();
    privileges.seccomp = prctl(PR_GET_SECCOMP) > 0;
    privileges.remedy = as_root();
    return privileges;
}

Error explain_denial(int error, const Event& event, CounterScope scope,
                     const Privileges& privileges) {
    if (error == ENOSYS && !(privileges.seccomp && privileges.paranoid))
        return Error("this kernel has no perf_event_open()", "build it with CONFIG_PERF_EVENTS");

    // The kernel's own checks answer EACCES, except for tracepoints and kernel breakpoints.
    const bool needs_root =
        error == EPERM && !privileges.capable &&
        (event.attr.type == PERF_TYPE_TRACEPOINT || event.attr.type == PERF_TYPE_BREAKPOINT);
    if (error != EACCES && privileges.seccomp && !needs_root)
        return Error("a seccomp filter, such as a container's, blocks perf_event_open()",
                     "allow that call in the filter; with Docker, add --cap-add PERFMON");
    if (needs_root && event.attr.type == PERF_TYPE_BREAKPOINT)
        return Error(fmt::format("no permission to watch the kernel address in {}", event.name),
                     privileges.remedy);

    if (const int paranoid = privileges.paranoid.value_or(-1); !privileges.capable) {
        if ((needs_root || (event.attr.sample_type & PERF_SAMPLE_RAW) != 0) && paranoid > -1)
            return lower_paranoia("read tracepoint records", privileges, -1);
        if (scope.thread < 0 && paranoid > 0)
            return lower_paranoia("count on whole CPUs", privileges, 0);
        if ((event.attr.sample_type & PERF_SAMPLE_PHYS_ADDR) != 0 && paranoid > 1)
            return lower_paranoia("sample physical addresses", privileges, 1);
        if (event.levels_chosen && event.attr.exclude_kernel == 0 && paranoid > 1)
            return lower_paranoia("count in the kernel", privileges, 1);
        if (paranoid > 2)
            return lower_paranoia("count anything", privileges, 2);
        if (scope.thread > 0 && kill(scope.thread, 0) != 0)
            return Error(
                fmt::format("no permission to watch {}, which is another user's", scope.thread),
                "run as that user, or " + privileges.remedy);
    }
    return Error(fmt::format("no permission to count {}: {}", event.name, strerror(error)),
                 privileges.capable
                     ? "a security module or kernel lockdown forbids it; see the kernel's log"
                     : privileges.remedy);
}

Error no_core_pmu(std::string_view event, std::string_view verb) {
    return Error(fmt::format("cannot {} {}: this machine has no CPU PMU, as is usual in a "
                             "virtual machine",
                             verb, event),
                 "measure time with -e cpu-clock, or give the virtual machine a PMU");
}

Error explain_unsupported(int error, const Event& event) {
    const auto because = [&](std::string_view cause, std::string hint) {
        return Error(fmt::format("cannot {} {}: {}", verb_for(event), event.name, cause),
                     std::move(hint));
    };
    const Attr& attr = event.attr;

    if (attr.type == PERF_TYPE_BREAKPOINT && error == ENOSPC)
        return because("all hardware breakpoints are in use", "watch fewer addresses at once");
    if (attr.type == PERF_TYPE_BREAKPOINT)
        return because("the CPU has no such breakpoint",
                       "align the address to a length of 1, 2, 4 or 8; x86 has w and rw, not r");
    if (error == EBUSY)
        return because("another user has the PMU to itself", "stop the other profiler");

    if ((error == EINVAL || error == EOPNOTSUPP) && is_topdown_metric(event, Pmus()))
        return because("the kernel takes a topdown event only as a plain counter under slots",
                       "leave out its terms; of the methods of -I, only --backend bpf reads it");
    if (error == ENODATA)
        return because("this core needs mem-loads-aux beside it",
                       "add the modifier P, and that event is added too");

    if (event.spe && error == EOPNOTSUPP)
        return because("this core's SPE lacks one of those filters, or the modifier I",
                       "leave some out; event_filter takes only the events that it can filter by");

    const bool on_core = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE ||
                         attr.type == PERF_TYPE_RAW;
    if (on_core && Pmus().cores().empty())
        return no_core_pmu(event.name, verb_for(event));
    if (error == EINVAL && attr.use_clockid != 0 && attr.clockid != CLOCK_MONOTONIC &&
        attr.clockid != CLOCK_MONOTONIC_RAW)
        return because("the kernel cannot read that clock when the event fires",
                       "use -k monotonic");
    if (error != ENOENT && attr.precise_ip != 0)
        return because("the PMU is not that precise", "drop the p modifier");
    if (error != ENOENT && (event.levels_chosen || event.guest_chosen || attr.exclude_idle != 0))
        return because("the PMU rejects it, perhaps for its modifiers", "try without them");
    if (error != ENOENT && attr.sample_period != 0)
        return because("its PMU only counts, or not with these options", "try `perfx stat`");
    if (error == ENOENT || error == EOPNOTSUPP)
        return because("this machine's PMU has no such event", "see `perfx list`");
    return because(fmt::format("the PMU rejects it ({})", strerror(error)),
                   "check its terms against `perfx list`");
}

}  // namespace perfx
