// SPDX-License-Identifier: GPL-2.0
// What the two methods share that add up in the kernel, in a row for each handler on each CPU.
#pragma once

#include <deque>
#include <linux/perf_irq.h>

#include "live/events/perf_fd.h"
#include "live/events/ring.h"
#include "live/host/own_cpus.h"
#include "live/irq/call_log.h"

namespace perfx {

// While it counts, this interrupts none of the CPUs, and runs on those that it does not watch.
class RowCounters : public CounterSet {
public:
    void enable() override;
    void disable() override;
    std::vector<CounterValue> read() override;
    std::vector<HandlerCount> handlers() override { return rows(true); }
    std::vector<Metered> metered(const EventList& list) override;

    std::vector<int> wakeup_fds() const override { return log_fds_; }
    void drain() override;
    CallNews take_calls() override;

protected:
    RowCounters(std::set<int> cpus, const IrqCounting& how) : cpus_(std::move(cpus)), log_(how) {}

    // With `reset_extremes`, those start afresh.
    virtual std::vector<HandlerCount> rows(bool reset_extremes) = 0;
    // The call that a record of the log on `cpu` tells of, if it tells of one.
    virtual std::optional<HandlerCall> call_in(uint32_t type, Bytes body, int cpu) = 0;

    // Gives each of these events, by CPU, a buffer for the log.
    void map_logs(const std::map<int, const Fd*>& events, size_t chosen_pages);

    const std::set<int> cpus_;
    std::vector<OpenGroup> groups_;
    CallLog log_;
    // How many calls the kernel had logged at the last rows(), whether or not they found room.
    uint64_t logged_ = 0;

private:
    GroupReading times_of(const OpenGroup& group) const;

    std::deque<std::pair<int, Ring>> rings_;
    std::vector<int> log_fds_;
    uint64_t received_ = 0;
    uint64_t lost_ = 0;
    std::optional<CpuBinding> binding_;
    // On CLOCK_MONOTONIC, while it is enabled.
    std::optional<uint64_t> started_;
    // Each group's, from a calibration.
    std::vector<GroupReading> times_before_;
};

// Opens the list's groups on each of `cpus`.
std::vector<OpenGroup> open_on_cpus(Opener& opener, const std::set<int>& cpus,
                                    const OpenOptions& options);

// A call as the kernel describes it. It is taken to have begun its duration before its end.
HandlerCall call_from(const perf_irq_call_info& info, int source, std::string name, int cpu);
// Those of a row's slowest calls that there have been.
std::vector<HandlerCall> slowest_from(std::span<const perf_irq_call_info> infos,
                                      const HandlerCount& row);

}  // namespace perfx
