// SPDX-License-Identifier: GPL-2.0
#include "recorder/drain/drainers.h"

#include <array>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "live/host/own_cpus.h"
#include "recorder/drain/placement.h"
#include "recorder/drain/urgency.h"

namespace perfx {
namespace {

constexpr uint64_t most_drainers = 64;
// In an epoll event, this stands where a buffer's index would.
constexpr uint64_t bell_event = UINT64_MAX;

uint64_t size_of_rings(Samplers& samplers) {
    uint64_t size = 0;
    for (Samplers::Buffer& buffer : samplers.buffers())
        size += buffer.ring.value().view().data.size() +
                (buffer.trace ? buffer.trace->view().data.size() : 0);
    return size;
}

}  // namespace

Drainers::Drainers(Samplers& samplers, const Spool::Trim& trim)
    : samplers_(samplers),
      backlog_(backlog_limit(size_of_rings(samplers), memory_within_limits())),
      has_blocks_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    for (Samplers::Buffer& buffer : samplers.buffers()) {
        rings_.emplace_back(buffer.ring.value().view(), backlog_, trim);
        if (buffer.trace)
            traces_.emplace_back(buffer.trace->view(), backlog_);
    }
}

// Once its thread has exited, an event is readable for good. Only edges tell anything.
bool Drainers::connect(Drainer& drainer) const {
    drainer.wakeups = Fd(epoll_create1(EPOLL_CLOEXEC));
    drainer.bell = Fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    const auto listen = [&](const Fd& fd, uint64_t name) {
        epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {.u64 = name}};
        return epoll_ctl(drainer.wakeups.get(), EPOLL_CTL_ADD, fd.get(), &interest) == 0;
    };
    return listen(drainer.bell, bell_event) &&
           std::ranges::all_of(drainer.buffers, [&](size_t buffer) {
               return listen(samplers_.buffers()[buffer].owner, buffer);
           });
}

void Drainers::start(const std::set<int>& cpus, size_t descriptors, int realtime_priority) {
    std::vector<int> buffer_cpus;
    for (const Samplers::Buffer& buffer : samplers_.buffers())
        buffer_cpus.push_back(buffer.cpu);
    std::vector<DrainerPlace> places = place_drainers(
        buffer_cpus, cpus_by_node(), cpus,
        has_blocks_ ? std::min<uint64_t>({most_drainers, descriptors / 2, threads_to_spare()}) : 0);

    std::latch& ready = ready_.emplace(std::ssize(places));
    for (DrainerPlace& place : places) {
        Drainer& drainer = drainers_.emplace_back();
        drainer.cpus = std::move(place.cpus);
        drainer.buffers = std::move(place.buffers);
        try {
            if (connect(drainer))
                drainer.thread =
                    std::thread(&Drainers::run, this, std::cref(drainer), realtime_priority);
        } catch (const std::system_error&) {
            // The process may have no more threads, so these rings are left to the collector.
        }
        if (!drainer.thread.joinable()) {
            drainers_.pop_back();
            ready.count_down();
        }
    }
    ready.wait();
}

void Drainers::stop() {
    is_ending_ = true;
    // A real-time task may never let a drainer have its own CPU.
    std::array<cpu_set_t, 8192 / CPU_SETSIZE> anywhere{};
    const bool can_move = sched_getaffinity(0, sizeof(anywhere), anywhere.data()) == 0;
    for (Drainer& drainer : drainers_) {
        if (can_move && drainer.thread.joinable())
            pthread_setaffinity_np(drainer.thread.native_handle(), sizeof(anywhere),
                                   anywhere.data());
        eventfd_write(drainer.bell.get(), 1);
    }
    for (Drainer& drainer : drainers_) {
        if (drainer.thread.joinable())
            drainer.thread.join();
    }
    drainers_.clear();
}

std::vector<int> Drainers::wakeup_fds() const {
    return {samplers_.wakeup_fd(), has_blocks_.get()};
}

uint64_t Drainers::waiting_bytes() const {
    uint64_t bytes = 0;
    for (const std::deque<Spool>* spools : {&rings_, &traces_}) {
        for (const Spool& spool : *spools)
            bytes += spool.head() - spool.position();
    }
    return bytes;
}

bool Drainers::is_filling(size_t buffer) const {
    return rings_[buffer].is_filling() || (buffer < traces_.size() && traces_[buffer].is_filling());
}

void Drainers::acknowledge() {
    samplers_.acknowledge();
    // The collector may have been told of a ring in its drainer's place, and may not get to it
    // soon.
    for (const Drainer& drainer : drainers_) {
        if (std::ranges::any_of(drainer.buffers, [&](size_t buffer) { return is_filling(buffer); }))
            eventfd_write(drainer.bell.get(), 1);
    }
    eventfd_t count = 0;
    eventfd_read(has_blocks_.get(), &count);
}

void Drainers::fill(size_t buffer) {
    rings_[buffer].fill();
    if (buffer < traces_.size())
        traces_[buffer].fill();
}

void Drainers::run(const Drainer& drainer, int realtime_priority) try {
    Urgency urgency(realtime_priority);
    ready_.value().count_down();
    const CpuBinding binding(drainer.cpus);
    std::array<epoll_event, 64> events{};
    while (!is_ending_) {
        const int count = epoll_wait(drainer.wakeups.get(), events.data(), events.size(), -1);
        if (count < 0 && errno != EINTR)
            return;
        for (const epoll_event& event : std::span(events.data(), std::max(count, 0))) {
            if (event.data.u64 != bell_event) {
                fill(event.data.u64);
                continue;
            }
            for (const size_t buffer : drainer.buffers) {
                if (is_filling(buffer))
                    fill(buffer);
            }
        }
        // At the limit, the collector would only ring the bell again.
        if (backlog_.bytes < backlog_.limit)
            eventfd_write(has_blocks_.get(), 1);
        urgency.check();
    }
} catch (const std::exception&) {
    // The collector goes on by itself. If a ring is at fault, it meets the same error and tells.
    return;
}

}  // namespace perfx
