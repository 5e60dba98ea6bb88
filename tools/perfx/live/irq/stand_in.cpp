// SPDX-License-Identifier: GPL-2.0
#include "live/irq/stand_in.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cmath>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/events/perf_fd.h"

namespace perfx {

void fire_stand_in() {
    const itimerval none{};
    setitimer(ITIMER_VIRTUAL, &none, nullptr);
}

double median_of(std::vector<double> values) {
    std::ranges::sort(values);
    return values.empty() ? 0 : values[values.size() / 2];
}

std::vector<double> cost_of_one(const std::function<void()>& call, const Fd& leader, size_t members,
                                const std::function<void()>& between) {
    constexpr size_t batches = 15, calls_in_a_batch = 16;
    // That is several turns on the PMU for each of many groups.
    const uint64_t deadline = nanoseconds_now(CLOCK_MONOTONIC) + 300'000'000;
    std::vector<std::vector<double>> costs(members + 1);
    while (costs[0].size() < batches && nanoseconds_now(CLOCK_MONOTONIC) < deadline) {
        const GroupReading before = read_group(leader, members);
        const uint64_t start = nanoseconds_now(CLOCK_MONOTONIC);
        for (size_t i = 0; i < calls_in_a_batch; i++)
            call();
        const uint64_t time = nanoseconds_now(CLOCK_MONOTONIC) - start;
        const GroupReading after = read_group(leader, members);
        if (between)
            between();
        if (before.values.size() != members || after.values.size() != members)
            break;
        if (after.running - before.running != after.enabled - before.enabled)
            continue;
        for (size_t i = 0; i <= members; i++)
            costs[i].push_back(
                static_cast<double>(i < members ? after.values[i] - before.values[i] : time) /
                calls_in_a_batch);
    }
    std::vector<double> typical;
    for (std::vector<double>& series : costs) {
        // Whatever disturbs a batch only adds to it.
        std::ranges::sort(series);
        if (!series.empty())
            typical.push_back(series[series.size() / 5]);
    }
    return typical;
}

double spread_of(std::vector<double> values) {
    std::ranges::sort(values);
    return values.empty() ? 0 : (values[values.size() * 3 / 4] - values[values.size() / 4]) / 2;
}

double time_firing_amid_work() {
    constexpr size_t pairs_in_a_round = 25, most_pairs = 800;
    constexpr double good_enough_ns = 3;
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        return 0;
    const Fd sender(ends[0]), receiver(ends[1]);
    const auto time = [&](bool fires) {
        char byte = 0;
        const uint64_t start = nanoseconds_now(CLOCK_MONOTONIC);
        send(sender.get(), &byte, 1, MSG_DONTWAIT);
        if (fires)
            fire_stand_in();
        recv(receiver.get(), &byte, 1, MSG_DONTWAIT);
        return static_cast<double>(nanoseconds_now(CLOCK_MONOTONIC) - start);
    };
    // The two take turns, so that a change in the CPU's speed cancels out. The allocator has a slow
    // path at regular intervals, so their order follows no period: it is the Thue-Morse sequence.
    std::vector<double> extra;
    do {
        for (size_t i = 0; i < pairs_in_a_round; i++) {
            const bool fires_first = std::popcount(extra.size()) % 2 != 0;
            const double first = time(fires_first), second = time(!fires_first);
            extra.push_back(fires_first ? first - second : second - first);
        }
    } while (extra.size() < most_pairs &&
             2 * spread_of(extra) > good_enough_ns * std::sqrt(static_cast<double>(extra.size())));
    return median_of(std::move(extra));
}

// Every perfx can open this file, and the lock goes with the process however that ends.
CalibrationTurn::CalibrationTurn() : lock_(open("/proc/interrupts", O_RDONLY | O_CLOEXEC)) {
    constexpr int most_waits = 600;
    for (int i = 0; i < most_waits && flock(lock_.get(), LOCK_EX | LOCK_NB) != 0; i++) {
        if (errno != EWOULDBLOCK)
            return;
        usleep(5000);
    }
}

}  // namespace perfx
