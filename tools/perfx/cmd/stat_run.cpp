// SPDX-License-Identifier: GPL-2.0
#include "cmd/stat_run.h"

#include <algorithm>
#include <csignal>

namespace perfx {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Deadline = std::optional<Clock::time_point>;

// Nothing tells us when a task that is not our child ends.
constexpr auto watch_period = 50ms;
// A signal that no terminal sent may or may not have gone to the workload too. This long, it has
// to end in its own way. A signal that repeats sooner is the same request: timeout(1) sends two.
constexpr auto own_way_period = 900ms;
// How long a workload that we told to end may take over it.
constexpr auto grace_period = 2s;

bool passed(const Deadline& deadline) {
    return deadline && Clock::now() >= *deadline;
}

bool any_watched_alive(const StatOptions& options) {
    return std::ranges::any_of(options.threads, is_alive) ||
           std::ranges::any_of(options.processes, is_process_alive);
}

class Runner {
public:
    Runner(const StatOptions& options, Counters& counters, Workload* workload, Signals& signals)
        : options_(options), counters_(counters), workload_(workload), signals_(signals) {}

    StatRun run(const std::function<void(std::chrono::nanoseconds)>& on_interval) {
        if (options_.delay) {
            start_workload();
            const Deadline end_of_delay = Clock::now() + *options_.delay;
            while (!over() && !passed(end_of_delay))
                wait({end_of_delay});
        }
        counters_.enable();
        const Clock::time_point start = Clock::now();
        if (!options_.delay)
            start_workload();

        const Deadline timeout =
            options_.timeout ? Deadline(start + *options_.timeout) : Deadline();
        Deadline tick = options_.interval ? Deadline(start + *options_.interval) : Deadline();
        for (size_t intervals = 0; !over(); wait({timeout, tick})) {
            const bool due = passed(tick);
            // The last interval is printed after the counters have stopped.
            run_.timed_out = passed(timeout) || (due && ++intervals == options_.interval_count);
            if (run_.timed_out)
                break;
            if (due) {
                on_interval(Clock::now() - start);
                while (passed(tick))
                    *tick += *options_.interval;
            }
        }
        run_.elapsed = Clock::now() - start;
        counters_.disable();
        end_workload();
        return run_;
    }

private:
    void start_workload() {
        if (workload_ != nullptr)
            workload_->start();
    }

    // After a first signal the workload may finish in its own way. After a second, it may not.
    bool over() {
        if (workload_ != nullptr)
            return workload_->end() || stop_signals_ > 1;
        return stop_signals_ > 0 || (options_.watches_tasks() && !any_watched_alive(options_));
    }

    void wait(std::vector<Deadline> deadlines) {
        std::optional<std::chrono::nanoseconds> timeout;
        if (workload_ == nullptr && options_.watches_tasks())
            timeout = watch_period;
        deadlines.push_back(terminate_at_);
        for (const Deadline& deadline : deadlines) {
            if (deadline)
                timeout =
                    std::min(timeout.value_or(Clock::duration::max()), *deadline - Clock::now());
        }

        const auto stop = signals_.wait(timeout, counters_.wakeup_fds());
        if (stop && (stop->from_terminal || Clock::now() >= repeats_until_)) {
            stop_signals_++;
            run_.stopped_by = stop->number;
            repeats_until_ = Clock::now() + own_way_period;
            if (workload_ != nullptr && !stop->from_terminal)
                terminate_at_ = repeats_until_;
        }
        if (workload_ != nullptr && passed(terminate_at_)) {
            workload_->send(SIGTERM);
            terminate_at_.reset();
        }
        counters_.drain();
    }

    void end_workload() {
        if (workload_ == nullptr)
            return;
        workload_->send(stop_signals_ > 1 ? SIGKILL : SIGTERM);
        const Deadline patience = Clock::now() + grace_period;
        while (!workload_->end() && !passed(patience))
            wait({patience});
        run_.workload = workload_->end();
    }

    const StatOptions& options_;
    Counters& counters_;
    Workload* workload_;
    Signals& signals_;
    StatRun run_;
    int stop_signals_ = 0;
    Clock::time_point repeats_until_;
    Deadline terminate_at_;
};

}  // namespace

StatRun run_counters(const StatOptions& options, Counters& counters, Workload* workload,
                     Signals& signals,
                     const std::function<void(std::chrono::nanoseconds)>& on_interval) {
    return Runner(options, counters, workload, signals).run(on_interval);
}

}  // namespace perfx
