// SPDX-License-Identifier: GPL-2.0
#include "live/events/samplers.h"

#include <array>
#include <bit>
#include <cerrno>
#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "live/events/irq_binding.h"
#include "live/events/perf_fd.h"
#include "live/events/precise_counters.h"
#include "live/events/stack_copies.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

using Role = Event::Role;

std::vector<CounterScope> scopes_of(Role role, const Target& target, bool per_thread) {
    std::vector<CounterScope> scopes;
    // A process may map its code on one CPU and run it on another, so track on all.
    const std::set<int> cpus = per_thread                                     ? std::set{-1}
                               : target.cpus.empty() || role == Role::tracker ? online_cpus()
                                                                              : target.cpus;
    for (const int thread : target.threads.empty() ? std::vector{-1} : target.threads) {
        for (const int cpu : cpus)
            scopes.push_back({.thread = thread, .cpu = cpu});
    }
    return scopes;
}

}  // namespace

Samplers::Samplers(EventList& list, const Target& target, const SamplerOptions& options)
    : list_(list), options_(options), start_on_exec_(target.start_on_exec) {
    share_precise_counters(list);
    Opener opener(list);
    opener.expect_descriptors(list.events.size() *
                              scopes_of(Role::user, target, options.per_thread).size());
    const Target cpus = {.cpus = target.cpus, .threads = {}};
    for (const EventGroup& group : list.groups)
        open(opener, group, options.on_whole_cpus.contains(group.members[0]) ? cpus : target);
    unsupported_ = opener.unsupported();
    if (!unsupported_.empty())
        return;
    if (std::ranges::none_of(groups_, [&](const OpenGroup& group) {
            return list.events[group.events[0]].role == Role::user;
        }))
        throw Error(
            "there is nothing to record: the threads have exited, or the events do not "
            "exist on those CPUs",
            "choose another target");

    for (const Event& event : list.events)
        events_.push_back({.attr = event.attr, .ids = {}, .name = event.name, .flat = {}});
    for (const OpenGroup& group : groups_) {
        for (size_t i = 0; i < group.fds.size(); i++)
            events_[group.events[i]].ids.push_back(perf_id_of(group.fds[i]));
    }
    keep_events_with_their_threads(target);
    assign_buffers();
    map_rings();
    connect();
}

// At a context switch, the kernel may swap the events of a thread and of a child that has inherited
// them all. A child that exits with the originals then reports no count. One event that is not
// inherited prevents that.
void Samplers::keep_events_with_their_threads(const Target& target) {
    for (const Event& event : list_.events) {
        Attr attr = event.attr;
        if (attr.inherit_stat == 0 || attr.inherit == 0)
            continue;
        attr.inherit = attr.inherit_stat = attr.enable_on_exec = 0;
        attr.mmap = attr.mmap2 = attr.mmap_data = attr.comm = attr.task = 0;
        attr.disabled = 1;
        for (const int thread : target.threads)
            uninherited_.push_back(perf_open(attr, thread, -1, -1, 0));
    }
}

// Only an event that writes a trace can map room for one, so those come first and own the buffers.
// That room serves one PMU, and a thread that meets several has a buffer for each.
void Samplers::assign_buffers() {
    std::map<int, Buffer*> by_owner;
    std::map<std::pair<int, size_t>, Buffer*> by_trace;
    for (const bool traces : {true, false}) {
        for (const OpenGroup& group : groups_) {
            if (list_.events[group.events[0]].aux != traces)
                continue;
            const int owner = options_.per_thread ? group.scope.thread : group.scope.cpu;
            Buffer*& buffer = traces ? by_trace[{owner, group.events[0]}] : by_owner[owner];
            if (buffer == nullptr)
                buffer = &buffers_.emplace_back(group, traces);
            buffer->groups.push_back(&group);
            by_owner.try_emplace(owner, buffer);
        }
    }
}

bool Samplers::starts_on_exec(Role role) const {
    return start_on_exec_ && (role == Role::tracker || !options_.delayed);
}

void Samplers::open(Opener& opener, const EventGroup& group, const Target& target) {
    const Event& leader = list_.events[group.members[0]];
    OpenOptions how;
    how.sampling = true;
    how.start_on_exec = !target.threads.empty() && starts_on_exec(leader.role);
    // The kernel lets no event be inherited whose samples hold a group's counts.
    how.inherit =
        target.inherit && !target.threads.empty() && !options_.per_thread && !leader.reads_group;
    std::vector<uint32_t> sources;
    if (options_.bound_to && leader.role != Role::tracker) {
        sources = sources_of(*options_.bound_to);
        how.irq_source = sources[0];
    }
    for (const CounterScope scope : scopes_of(leader.role, target, options_.per_thread)) {
        for (OpenGroup& opened : opener.open(group, scope, how)) {
            for (size_t i = 0; sources.size() > 1 && i < opened.fds.size(); i++)
                select_sources(opened.fds[i], sources, 0);
            groups_.push_back(std::move(opened));
        }
    }
}

void Samplers::map_rings() {
    constexpr size_t most_each = 2 << 20, least_each = 512 << 10, most_in_all = 64 << 20;
    constexpr size_t trace_bytes = 4 << 20;
    const size_t bytes =
        std::max(std::clamp(most_in_all / buffers_.size(), least_each, most_each),
                 std::min(ring_bytes_for_stacks(list_), largest_ring_for_stacks(buffers_.size())));
    const auto page = static_cast<size_t>(getpagesize());
    const size_t wanted = std::bit_floor(bytes / page), wanted_for_trace = trace_bytes / page;
    const auto map = [&](size_t pages, size_t trace_pages) {
        for (Buffer& buffer : buffers_) {
            buffer.trace.reset();
            buffer.ring.reset();
        }
        for (Buffer& buffer : buffers_) {
            Ring& ring = buffer.ring.emplace(buffer.owner, pages);
            if (buffer.has_trace)
                buffer.trace.emplace(buffer.owner, ring, trace_pages);
        }
    };
    if (std::ranges::none_of(buffers_, &Buffer::has_trace))
        return map_as_allowed(options_.ring_pages, wanted, [&](size_t pages) { map(pages, 0); });

    // They share one allowance of locked memory. Of those that the user left open, the larger
    // shrinks. The records name the trace's threads, so they are worth as much as it is.
    size_t pages = options_.ring_pages > 0 ? options_.ring_pages : wanted;
    size_t trace_pages = options_.trace_pages > 0 ? options_.trace_pages : wanted_for_trace;
    for (;;) {
        try {
            return map(pages, trace_pages);
        } catch (const Error&) {
            const bool ring_may_shrink = options_.ring_pages == 0 && pages > 1;
            const bool trace_may_shrink = options_.trace_pages == 0 && trace_pages > 2;
            if (!ring_may_shrink && !trace_may_shrink)
                throw;
            (ring_may_shrink && (!trace_may_shrink || pages >= trace_pages) ? pages
                                                                            : trace_pages) /= 2;
        }
    }
}

void Samplers::connect() {
    wakeups_ = Fd(epoll_create1(EPOLL_CLOEXEC));
    for (const Buffer& buffer : buffers_) {
        // Once its thread has exited, the owner is readable for good. Only edges tell anything.
        epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {}};
        if (!wakeups_ ||
            epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, buffer.owner.get(), &interest) != 0) {
            throw_if_out_of_descriptors(errno);
            throw Error(fmt::format("cannot wait for samples: {}", strerror(errno)),
                        "check that the kernel has CONFIG_EPOLL");
        }
        for (const OpenGroup* group : buffer.groups) {
            for (size_t i = 0; i < group->fds.size(); i++) {
                const int fd = group->fds[i].get();
                if (fd != buffer.owner.get() &&
                    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer.owner.get()) != 0)
                    throw Error(fmt::format("{} cannot share a buffer with the other events: {}",
                                            list_.events[group->events[i]].name, strerror(errno)),
                                "record it by itself");
            }
        }
    }
}

void Samplers::acknowledge() const {
    std::array<epoll_event, 64> ready;
    while (epoll_wait(wakeups_.get(), ready.data(), ready.size(), 0) == std::ssize(ready)) {
    }
}

void Samplers::control(Role role, unsigned long request) {
    const bool is_left_to_exec = request == PERF_EVENT_IOC_ENABLE && starts_on_exec(role);
    std::vector<const Fd*> leaders;
    bool are_inherited = false;
    for (const OpenGroup& group : groups_) {
        const Event& leader = list_.events[group.events[0]];
        if (leader.role != role || (is_left_to_exec && group.scope.thread >= 0))
            continue;
        leaders.push_back(group.fds.data());
        are_inherited |= leader.attr.inherit != 0;
    }
    if (request == PERF_EVENT_IOC_ENABLE)
        return perf_enable_all(leaders, are_inherited);
    for (const Fd* leader : leaders)
        perf_control(*leader, request);
}

void Samplers::enable_tracker() {
    control(Role::tracker, PERF_EVENT_IOC_ENABLE);
}

void Samplers::enable() {
    is_enabled_ = true;
    control(Role::handler_edge, PERF_EVENT_IOC_ENABLE);
    control(Role::user, PERF_EVENT_IOC_ENABLE);
}

void Samplers::disable() {
    is_enabled_ = false;
    control(Role::user, PERF_EVENT_IOC_DISABLE);
    control(Role::handler_edge, PERF_EVENT_IOC_DISABLE);
}

void Samplers::disable_tracker() {
    control(Role::tracker, PERF_EVENT_IOC_DISABLE);
}

void Samplers::control_trace(const Buffer& buffer, unsigned long request) {
    for (const OpenGroup* group : buffer.groups) {
        if (is_enabled_ && list_.events[group->events[0]].aux)
            perf_control(group->fds[0], request);
    }
}

void Samplers::stop_trace(const Buffer& buffer) {
    control_trace(buffer, PERF_EVENT_IOC_DISABLE);
}

void Samplers::resume_trace(const Buffer& buffer) {
    control_trace(buffer, PERF_EVENT_IOC_ENABLE);
}

Samplers::Reading Samplers::read(const Fd& event, const Attr& attr) {
    // A single event gives its value and its time, and a group its size, its time and its leader's
    // value. The id and the losses may follow.
    constexpr size_t most_words = 2048;
    const bool is_group = (attr.read_format & PERF_FORMAT_GROUP) != 0;
    std::vector<uint64_t> words(is_group ? most_words : 4);
    const size_t lost = (is_group ? 3 : 2) + ((attr.read_format & PERF_FORMAT_ID) != 0 ? 1 : 0);
    if (::read(event.get(), words.data(), words.size() * sizeof(words[0])) <= 0)
        return {};
    return {words[is_group ? 2 : 0], (attr.read_format & PERF_FORMAT_LOST) != 0 ? words[lost] : 0,
            words[1]};
}

}  // namespace perfx
