// SPDX-License-Identifier: GPL-2.0
#include "live/events/opener.h"

#include <cerrno>
#include <cstring>
#include <ctime>
#include <fmt/format.h>
#include <linux/perf_irq.h>
#include <sys/ioctl.h>

#include "live/events/ibs.h"
#include "live/events/perf_fd.h"
#include "live/host/cgroups.h"

namespace perfx {
namespace {

// For :P. A lower precision may mean another PMU, so it gets back what the last one refused.
bool lower_precision(Event& event) {
    if (!event.max_precise || event.attr.precise_ip == 0)
        return false;
    if (event.attr.config2 != 0)
        turn_swfilt(event, false);
    event.attr.precise_ip = event.attr.precise_ip - 1;
    event.attr.exclude_guest |= !event.guest_chosen;
    return true;
}

// Makes `event` ask for less, if that might get past `error`.
bool relax(Event& event, int error, CounterScope scope) {
    Attr& attr = event.attr;
    if (error == EACCES && scope.thread >= 0 && !event.levels_chosen && attr.exclude_kernel == 0) {
        attr.exclude_kernel = attr.exclude_hv = 1;
        const bool has_modifiers = event.name.find_first_of(":/") != std::string::npos &&
                                   attr.type != PERF_TYPE_TRACEPOINT;
        event.name += has_modifiers ? "u" : ":u";
        return true;
    }
    // Newer kernels want the kernel's frames left out too, even where it is not sampled.
    if (error == EACCES && attr.exclude_kernel != 0 && attr.exclude_callchain_kernel == 0 &&
        (attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0) {
        attr.exclude_callchain_kernel = 1;
        return true;
    }
    const bool is_rejected = error == EINVAL || error == EOPNOTSUPP;
    // Precision is given up last. AMD hands precise events to IBS, which refuses exclude_guest, and
    // excludes a privilege level only if swfilt is set.
    if (is_rejected && !event.guest_chosen && attr.exclude_guest != 0) {
        attr.exclude_guest = 0;
        return true;
    }
    if (error == EINVAL && (attr.exclude_user | attr.exclude_kernel | attr.exclude_hv) != 0 &&
        turn_swfilt(event, true))
        return true;
    // AMD answers ENOENT for an event that IBS cannot stand in for.
    return (is_rejected || error == ENOENT) && lower_precision(event);
}

void set_filter(const Fd& fd, const Event& event) {
    if (!event.filter.empty() && ioctl(fd.get(), PERF_EVENT_IOC_SET_FILTER, event.filter.c_str()))
        throw UsageError(fmt::format("the kernel rejects the filter \"{}\" on {}: {}", event.filter,
                                     event.name, strerror(errno)),
                         "a filter compares the tracepoint's own fields, as in 'irq == 30'");
}

}  // namespace

void Opener::throw_if_fatal(int error, const Event& event, CounterScope scope) const {
    throw_if_out_of_descriptors(error, expected_descriptors_);
    if (error == EACCES || error == EPERM || error == ENOSYS)
        throw explain_denial(error, event, scope, Privileges::of_this_process());
    if (error == ENOMEM)
        throw Error(fmt::format("no memory to count {}", event.name), "count fewer events");
}

Fd Opener::open_one(Event& event, CounterScope scope, int leader,
                    const OpenOptions& options) const {
    Event trial = event;
    const Fd cgroup = event.cgroup.empty() ? Fd() : open_cgroup(event.cgroup);
    int denial = 0;
    for (;;) {
        Attr attr = trial.attr;
        if (!options.sampling)
            attr.read_format = group_read_format;
        if (options.monotonic) {
            attr.use_clockid = 1;
            attr.clockid = CLOCK_MONOTONIC;
        }
        attr.inherit = options.inherit;
        attr.disabled = leader < 0;
        attr.enable_on_exec = leader < 0 && options.start_on_exec;
        if (leader >= 0)
            attr.pinned = attr.exclusive = 0;

        Fd fd = options.irq_source ? perf_open(attr, static_cast<int>(*options.irq_source),
                                               scope.cpu, leader, PERF_FLAG_PID_IRQ)
                : cgroup ? perf_open(attr, cgroup.get(), scope.cpu, leader, PERF_FLAG_PID_CGROUP)
                         : perf_open(attr, scope.thread, scope.cpu, leader, 0);
        if (fd) {
            event = std::move(trial);
            if (options.sampling)
                event.attr = attr;
            set_filter(fd, event);
            return fd;
        }

        const int error = errno;
        if (relax(trial, error, scope)) {
            denial = error == EACCES ? error : denial;
            continue;
        }
        // A PMU that cannot leave the kernel out needs the permission after all.
        if (denial != 0 && error == EINVAL && leader < 0) {
            trial = event;
            trial.levels_chosen = true;
            throw_if_fatal(denial, trial, scope);
        }
        throw_if_fatal(error, event, scope);
        errno = error;
        return {};
    }
}

Fd Opener::open_helper(Event event, CounterScope scope, int leader) const {
    Fd fd = open_one(event, scope, leader, {});
    if (!fd)
        throw explain_unsupported(errno, event);
    return fd;
}

bool Opener::add(OpenGroup& group, const std::vector<size_t>& members, const OpenOptions& options) {
    const size_t fds_before = group.fds.size();
    const size_t events_before = group.events.size();
    for (const size_t index : members) {
        Event& event = list_.events[index];
        if (!event.counts_on(group.scope.cpu))
            continue;

        const int leader = group.fds.empty() ? -1 : group.fds[0].get();
        if (Fd fd = open_one(event, group.scope, leader, options)) {
            group.fds.push_back(std::move(fd));
            group.events.push_back(index);
            opened_.insert(index);
            continue;
        }

        // Only opening it alone tells whether the event or the group is at fault.
        if (leader >= 0 && open_one(event, group.scope, -1, options)) {
            group.fds.resize(fds_before);
            group.events.resize(events_before);
            return false;
        }
        const int error = errno;
        const bool thread_has_exited = error == ESRCH && group.scope.thread > 0;
        if (!thread_has_exited && !refused_.contains(index))
            refused_.emplace(index, explain_unsupported(error, event));
    }
    return true;
}

std::vector<OpenGroup> Opener::open(const EventGroup& group, CounterScope scope,
                                    const OpenOptions& options) {
    std::vector<OpenGroup> opened;
    const auto open_together = [&](const std::vector<size_t>& members) {
        OpenGroup next{.scope = scope, .fds = {}, .events = {}};
        const bool is_added = add(next, members, options);
        if (!next.fds.empty())
            opened.push_back(std::move(next));
        return is_added;
    };

    // A precise member can take the only counter of a later one, or take the group to IBS.
    const auto lower_all = [&] {
        bool has_changed = false;
        for (const size_t member : group.members)
            has_changed |= lower_precision(list_.events[member]);
        return has_changed;
    };

    // The kernel walks a group for each member that joins, and lets none this large be read.
    constexpr size_t most_members = 4096;
    bool fits = group.members.size() <= most_members && open_together(group.members);
    while (!fits && group.members.size() <= most_members && !group.weak && lower_all())
        fits = open_together(group.members);
    if (!fits) {
        if (!group.weak)
            throw does_not_fit(group);
        for (const size_t member : group.members)
            open_together({member});
    }
    return opened;
}

Error Opener::does_not_fit(const EventGroup& group) const {
    constexpr size_t most_names = 32;
    std::vector<std::string> names(std::min(group.members.size(), most_names));
    for (size_t i = 0; i < names.size(); i++)
        names[i] = list_.events[group.members[i]].name;
    if (group.members.size() > most_names)
        names.emplace_back("...");
    return Error(fmt::format("the group {{{}}} does not fit on the PMU's counters at one time",
                             fmt::join(names, ",")),
                 "split it, or write {...}:W to let its events take turns");
}

std::map<size_t, Error> Opener::unsupported() const {
    auto nowhere = refused_;
    // A trace's PMU lists its CPUs, so a refusal on one of them means that it is taken.
    std::erase_if(nowhere, [&](const auto& entry) {
        return opened_.contains(entry.first) && !list_.events[entry.first].aux;
    });
    return nowhere;
}

}  // namespace perfx
