// SPDX-License-Identifier: GPL-2.0
#include "live/events/perf_fd.h"

#include <cerrno>
#include <cstring>
#include <fmt/core.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"
#include "live/events/hybrid.h"
#include "live/events/pmu.h"

namespace perfx {
namespace {

Fd open_unchanged(Attr attr, int pid, int cpu, int leader, unsigned long flags) {
    // An older kernel takes a longer attr if the rest is zero.
    attr.size = sizeof(attr);
    return Fd(static_cast<int>(
        syscall(SYS_perf_event_open, &attr, pid, cpu, leader, flags | PERF_FLAG_FD_CLOEXEC)));
}

// Arm's driver does from Linux 6.6. Before 5.13 no driver knew the field, and the error is EINVAL.
bool kernel_takes_extended_types() {
    const Pmus pmus;
    if (pmus.cores().empty())
        return true;
    Attr cycles{};
    cycles.type = PERF_TYPE_HARDWARE;
    cycles.config = uint64_t{pmus.cores()[0]->type} << PERF_PMU_TYPE_SHIFT;
    cycles.disabled = cycles.exclude_kernel = 1;
    return open_unchanged(cycles, 0, -1, -1, 0) || (errno != ENOENT && errno != EINVAL);
}

}  // namespace

Fd perf_open(Attr attr, int pid, int cpu, int leader, unsigned long flags) {
    if (!has_extended_type(attr))
        return open_unchanged(attr, pid, cpu, leader, flags);
    static const bool is_taken = kernel_takes_extended_types();
    if (const std::optional<Attr> usable = is_taken ? attr : without_extended_type(attr))
        return open_unchanged(*usable, pid, cpu, leader, flags);
    errno = ENOENT;
    return {};
}

void perf_control(const Fd& event, unsigned long request, unsigned long flags) {
    if (ioctl(event.get(), request, flags) != 0)
        throw Error(fmt::format("cannot start or stop a counter: {}", strerror(errno)));
}

void perf_enable_all(const std::vector<const Fd*>& events, bool are_inherited) {
    // A thread that is born meanwhile can copy the old state and join the list too late. Its parent
    // may then swap events with it at a context switch, and pass that state on to all its later
    // children. The next pass finds them, and is too quick to leave any behind itself.
    for (int pass = 0; pass < (are_inherited && !events.empty() ? 3 : 1); pass++) {
        if (pass > 0)
            usleep(1000);
        for (const Fd* event : events)
            perf_control(*event, PERF_EVENT_IOC_ENABLE);
    }
}

uint64_t perf_id_of(const Fd& event) {
    uint64_t id = 0;
    if (ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0)
        throw Error(fmt::format("cannot get an event's id: {}", strerror(errno)));
    return id;
}

void perf_set_period(const Fd& event, uint64_t value) {
    // EINVAL: the kernel has lowered its limit below that frequency, and the old one stays.
    if (ioctl(event.get(), PERF_EVENT_IOC_PERIOD, &value) != 0 && errno != EINVAL)
        throw Error(fmt::format("cannot change an event's rate: {}", strerror(errno)));
}

GroupReading read_group(const Fd& event, size_t max_members) {
    constexpr size_t header_words = 3;
    constexpr int attempts = 1000;
    std::vector<uint64_t> words(header_words + max_members);
    ssize_t size = -1;
    for (int i = 0; i < attempts; i++) {
        size = read(event.get(), words.data(), words.size() * sizeof(uint64_t));
        // ECHILD: a child that inherited the group is halfway through exiting.
        if (size >= 0 || errno != ECHILD)
            break;
        sched_yield();
    }
    if (size < 0)
        throw Error(fmt::format("cannot read a counter: {}", strerror(errno)));

    GroupReading reading;
    if (size == 0)
        return reading;
    ByteReader reader(std::as_bytes(std::span(words)).first(static_cast<size_t>(size)));
    const auto members = reader.read<uint64_t>();
    reading.enabled = reader.read<uint64_t>();
    reading.running = reader.read<uint64_t>();
    for (uint64_t i = 0; i < members; i++)
        reading.values.push_back(reader.read<uint64_t>());
    return reading;
}

bool is_on_a_pmu(const Attr& attr) {
    return attr.type != PERF_TYPE_SOFTWARE && attr.type != PERF_TYPE_TRACEPOINT &&
           attr.type != PERF_TYPE_BREAKPOINT;
}

}  // namespace perfx
