// SPDX-License-Identifier: GPL-2.0
#include "live/counting/run.h"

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

bool any_watched_alive(const TargetRequest& target) {
    // A user's processes come and go.
    return target.user || std::ranges::any_of(target.threads, is_alive) ||
           std::ranges::any_of(target.processes, is_process_alive);
}

class Runner {
public:
    Runner(const TargetRequest& target, const Timing& timing, Measurement& measurement,
           Workload* workload, Signals& signals)
        : target_(target),
          timing_(timing),
          measurement_(measurement),
          workload_(workload),
          signals_(signals) {}

    Run run(const std::function<void(std::chrono::nanoseconds)>& on_interval) {
        if (timing_.delay) {
            start_workload();
            const Deadline end_of_delay = Clock::now() + *timing_.delay;
            while (!over() && !passed(end_of_delay))
                wait({end_of_delay});
        }
        measurement_.enable();
        const Clock::time_point start = Clock::now();
        if (!timing_.delay)
            start_workload();

        const Deadline timeout = timing_.timeout ? Deadline(start + *timing_.timeout) : Deadline();
        Deadline tick = timing_.interval ? Deadline(start + *timing_.interval) : Deadline();
        for (size_t intervals = 0; !over(); wait({timeout, tick})) {
            const bool due = passed(tick);
            // The last interval is printed after the counters have stopped.
            run_.timed_out = passed(timeout) || measurement_.is_full() ||
                             (due && ++intervals == timing_.interval_count);
            if (run_.timed_out)
                break;
            if (due) {
                on_interval(Clock::now() - start);
                while (passed(tick))
                    *tick += *timing_.interval;
            }
        }
        run_.elapsed = Clock::now() - start;
        measurement_.disable();
        // The signal that ended the workload may not have been waited for.
        if (const auto stop = stop_signals_ == 0 ? signals_.wait(0ns, {}) : std::nullopt)
            run_.stopped_by = stop->number;
        end_workload();
        return run_;
    }

private:
    void start_workload() {
        if (workload_ != nullptr)
            workload_->start();
        measurement_.started();
    }

    // After a first signal the workload may finish in its own way. After a second, it may not.
    bool over() {
        if (workload_ != nullptr)
            return workload_->end() || stop_signals_ > 1;
        return stop_signals_ > 0 || (target_.watches_tasks() && !any_watched_alive(target_));
    }

    void wait(std::vector<Deadline> deadlines) {
        std::optional<std::chrono::nanoseconds> timeout = measurement_.poll_timeout();
        if (workload_ == nullptr && target_.watches_tasks())
            timeout =
                std::min<std::chrono::nanoseconds>(timeout.value_or(watch_period), watch_period);
        deadlines.push_back(terminate_at_);
        for (const Deadline& deadline : deadlines) {
            if (deadline)
                timeout =
                    std::min(timeout.value_or(Clock::duration::max()), *deadline - Clock::now());
        }

        const auto stop = signals_.wait(timeout, measurement_.wakeup_fds());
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
        measurement_.drain();
    }

    void end_workload() {
        if (workload_ == nullptr)
            return;
        workload_->send(stop_signals_ > 1 ? SIGKILL : SIGTERM);
        const Deadline deadline = Clock::now() + grace_period;
        while (!workload_->end() && !passed(deadline))
            wait({deadline});
        run_.workload = workload_->end();
    }

    const TargetRequest& target_;
    const Timing& timing_;
    Measurement& measurement_;
    Workload* workload_;
    Signals& signals_;
    Run run_;
    int stop_signals_ = 0;
    Clock::time_point repeats_until_;
    Deadline terminate_at_;
};

}  // namespace

Run run_measured(const TargetRequest& target, const Timing& timing, Measurement& measurement,
                 Workload* workload, Signals& signals,
                 const std::function<void(std::chrono::nanoseconds)>& on_interval) {
    return Runner(target, timing, measurement, workload, signals).run(on_interval);
}

}  // namespace perfx
