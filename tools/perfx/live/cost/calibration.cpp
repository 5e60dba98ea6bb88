// SPDX-License-Identifier: GPL-2.0
#include "live/cost/calibration.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <linux/hw_breakpoint.h>
#include <numeric>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/run_time.h"
#include "live/cost/overhead.h"
#include "live/events/hybrid.h"
#include "live/events/perf_fd.h"
#include "live/events/ring.h"
#include "live/events/sampling.h"

namespace perfx {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t trials = 48, fewest_trials = 8;
// Of the time that the loop runs. The longer is for where samples come, but seldom: the kernel
// lowers its limit on their rate by itself.
constexpr auto usual_timeout = 30ms, longest_timeout = 1000ms;
// The first samples find the caches cold, and a frequency's period far from where it settles.
constexpr size_t warm_up = 16;

// The kernel copies a stack only as far as it goes. This much is usual, and fits a small ring.
constexpr uint32_t stand_in_stack = 8 << 10;

volatile uint64_t watched_word;

double since(Clock::time_point start, Clock::time_point end = Clock::now()) {
    return std::chrono::duration<double, std::nano>(end - start).count();
}

// Makes the stand-in fire, unless time alone does.
class Trigger {
public:
    explicit Trigger(const Attr& attr) : type_(attr.type) {
        if (attr.type == PERF_TYPE_SOFTWARE && !is_clock(attr))
            page_ = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    Trigger(const Trigger&) = delete;
    Trigger& operator=(const Trigger&) = delete;
    ~Trigger() {
        if (page_ != MAP_FAILED)
            munmap(page_, 1);
    }

    void operator()() const {
        if (type_ == PERF_TYPE_BREAKPOINT)
            watched_word = 1;
        if (page_ != MAP_FAILED) {
            madvise(page_, 1, MADV_DONTNEED);
            std::ignore = char{*static_cast<volatile char*>(page_)};
        }
    }

    // Other kinds need a counter or a debug register, and all may be taken.
    bool is_sure() const { return type_ == PERF_TYPE_SOFTWARE; }

private:
    uint32_t type_;
    void* page_ = MAP_FAILED;
};

struct Turns {
    std::vector<double> times;
    // Most had more samples than were wanted: a sample costs nearly its period.
    bool are_crowded = false;
};

// The turns of a loop in which `ring` got `samples` samples. Other records do not count: under a
// low limit on the rate, the kernel throttles the event at every sample and says so.
Turns time_turns(const Trigger& trigger, Ring& ring, size_t samples) {
    const std::atomic_ref head(ring.control().data_head);
    std::vector<double> times;
    times.reserve(warm_up + trials);
    size_t crowded = 0;
    bool is_silent = samples > 0 && !trigger.is_sure();
    for (RunTime ran; times.size() < warm_up + trials && ran.total() < longest_timeout;) {
        // The clock is read on both sides of the head, so a sample that moves it is inside.
        const auto start = Clock::now();
        const uint64_t before = head;
        trigger();
        for (int spin = 0; spin < 256; spin++)
            std::ignore = head.load(std::memory_order_relaxed);
        const bool has_moved = head != before;
        const auto end = Clock::now();
        size_t found = 0;
        if (head != ring.control().data_tail)
            ring.drain([&](uint32_t type, Bytes) { found += type == PERF_RECORD_SAMPLE ? 1 : 0; });
        if (found == samples && has_moved == (samples > 0))
            times.push_back(since(start, end));

        crowded += found > samples ? 1 : 0;
        if (crowded > warm_up + times.size())
            return {{}, true};
        is_silent = is_silent && found == 0;
        ran.turn(end);
        if (ran.total() >= usual_timeout && (is_silent || times.size() >= 2 * fewest_trials))
            break;
    }
    times.erase(times.begin(), times.begin() + std::min<long>(warm_up, std::ssize(times) / 2));
    return {times};
}

// The times of turns with one sample, at a period that is long enough for there to be such turns.
std::vector<double> time_samples(const Trigger& trigger, Ring& ring, const Fd& event,
                                 uint64_t period) {
    constexpr int most_slowdowns = 3;
    perf_control(event, PERF_EVENT_IOC_ENABLE);
    Turns turns = time_turns(trigger, ring, 1);
    for (int slowdowns = 0; turns.are_crowded && slowdowns < most_slowdowns; slowdowns++) {
        perf_set_period(event, period *= 4);
        turns = time_turns(trigger, ring, 1);
    }
    perf_control(event, PERF_EVENT_IOC_DISABLE);
    return turns.times;
}

}  // namespace

double typical(std::vector<double> times) {
    std::ranges::sort(times);
    const auto quarter = std::ssize(times) / 4;
    return std::accumulate(times.begin() + quarter, times.end() - quarter, 0.0) /
           static_cast<double>(std::ssize(times) - 2 * quarter);
}

Fd open_on_self(Attr attr, int leader) {
    attr.disabled = leader < 0;
    attr.inherit = attr.enable_on_exec = attr.pinned = attr.exclusive = 0;
    return perf_open(attr, 0, -1, leader, 0);
}

double measured_per_sample(const Fd& event) {
    double time = 0, shares = 0;
    for (const perf_overhead_row& row : read_overhead(event)) {
        time += static_cast<double>(row.totals[PERF_OVERHEAD_SAMPLE].time);
        shares += static_cast<double>(row.totals[PERF_OVERHEAD_SAMPLE].shares);
    }
    return shares > 0 ? time * PERF_OVERHEAD_WHOLE / shares : 0;
}

Attr stand_in_for(const Attr& attr) {
    Attr like{};
    like.sample_type = attr.sample_type;
    like.read_format = attr.read_format;
    like.sample_max_stack = attr.sample_max_stack;
    like.sample_regs_user = attr.sample_regs_user;
    like.sample_stack_user = std::min(attr.sample_stack_user, stand_in_stack);
    like.exclude_kernel = attr.exclude_kernel;
    like.exclude_hv = attr.exclude_hv;
    like.exclude_callchain_kernel = attr.exclude_callchain_kernel;
    like.exclude_callchain_user = attr.exclude_callchain_user;
    like.use_clockid = attr.use_clockid;
    like.clockid = attr.clockid;
    like.sample_period = 1;

    constexpr uint64_t usual_rate = 16'000;
    const uint64_t rate = std::clamp<uint64_t>(max_frequency() * 3 / 4, 1, usual_rate);
    if (is_clock(attr)) {
        like.type = attr.type;
        like.config = attr.config;
        like.sample_period = 1'000'000'000 / rate;
    } else if (attr.type == PERF_TYPE_SOFTWARE || attr.type == PERF_TYPE_TRACEPOINT) {
        like.type = PERF_TYPE_SOFTWARE;
        like.config = PERF_COUNT_SW_PAGE_FAULTS;
    } else if (attr.type == PERF_TYPE_BREAKPOINT) {
        like.type = attr.type;
        like.bp_type = HW_BREAKPOINT_W;
        like.bp_addr = reinterpret_cast<uintptr_t>(&watched_word);
        like.bp_len = HW_BREAKPOINT_LEN_8;
    } else {
        // At a few GHz, that many cycles are still not too many samples.
        like.type = PERF_TYPE_HARDWARE;
        like.config = PERF_COUNT_HW_CPU_CYCLES;
        like.sample_period = 2'000'000'000 / rate;
    }
    return like;
}

std::optional<SampleCost> calibrate_samples(const Attr& stand_in,
                                            const std::vector<Attr>& members) {
    const OwnCoreKind core;
    const Fd event = open_on_self(core.aimed(stand_in), -1);
    if (!event)
        return std::nullopt;
    std::vector<Fd> group;
    group.reserve(members.size());
    for (const Attr& member : members)
        group.push_back(open_on_self(member, event.get()));
    const bool is_measured = ask_for_overhead(event);
    std::optional<Ring> ring;
    try {
        ring.emplace(event, stand_in.sample_stack_user > 0 ? 8 : 2);
    } catch (const Error&) {
        return std::nullopt;
    }

    const Trigger trigger(stand_in);
    const std::vector<double> without = time_turns(trigger, *ring, 0).times;
    const std::vector<double> with = time_samples(trigger, *ring, event, stand_in.sample_period);
    if (std::min(with.size(), without.size()) < fewest_trials)
        return std::nullopt;

    return SampleCost{.whole = std::max(typical(with) - typical(without), 0.0),
                      .measured = is_measured ? measured_per_sample(event) : 0};
}

std::optional<double> calibrate_rotation(const std::vector<Attr>& events) {
    std::vector<Fd> fds;
    for (const Attr& attr : events) {
        if (Fd fd = open_on_self(attr, -1)) {
            perf_control(fd, PERF_EVENT_IOC_ENABLE);
            fds.push_back(std::move(fd));
        }
    }
    if (fds.empty())
        return std::nullopt;

    // Enabling an event reschedules all of its PMU's, unless it is enabled already.
    const auto time_enabling = [&] {
        const auto start = Clock::now();
        perf_control(fds.back(), PERF_EVENT_IOC_ENABLE);
        return since(start);
    };
    std::vector<double> real(fewest_trials), idle(fewest_trials);
    for (size_t i = 0; i < fewest_trials; i++) {
        perf_control(fds.back(), PERF_EVENT_IOC_DISABLE);
        real[i] = time_enabling();
        idle[i] = time_enabling();
    }
    return std::max(typical(real) - typical(idle), 0.0);
}

}  // namespace perfx
