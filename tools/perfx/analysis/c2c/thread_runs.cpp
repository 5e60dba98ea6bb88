// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/thread_runs.h"

#include <algorithm>
#include <optional>

namespace perfx {

void ThreadRuns::add(int tid, int cpu, uint64_t time) {
    std::vector<Run>& runs = runs_[key_of(tid, cpu)];
    if (!runs.empty() && time >= runs.back().last && time - runs.back().last <= longest_gap_)
        runs.back().last = time;
    else
        runs.push_back({time, time});
}

void ThreadRuns::add_all(const ThreadRuns& other) {
    for (const auto& [key, more] : other.runs_) {
        std::vector<Run>& runs = runs_[key];
        runs.insert(runs.end(), more.begin(), more.end());
    }
}

void ThreadRuns::finish() {
    for (auto& [key, runs] : runs_) {
        std::ranges::sort(runs, {}, &Run::first);
        size_t kept = 0;
        for (const Run& run : runs) {
            if (kept > 0 && run.first - std::min(run.first, runs[kept - 1].last) <= longest_gap_)
                runs[kept - 1].last = std::max(runs[kept - 1].last, run.last);
            else
                runs[kept++] = run;
        }
        runs.resize(kept);
        std::erase_if(runs, [](const Run& run) { return run.first == run.last; });
        runs.shrink_to_fit();
    }
}

bool ThreadRuns::was_running(int tid, int cpu, uint64_t time) const {
    const auto found = runs_.find(key_of(tid, cpu));
    if (found == runs_.end())
        return false;
    const auto run = std::ranges::lower_bound(found->second, time, {}, &Run::last);
    return run != found->second.end() && run->first <= time;
}

uint64_t ThreadRuns::parallel_time() const {
    std::vector<std::pair<uint64_t, int>> changes;
    for (const auto& [key, runs] : runs_) {
        for (const Run& run : runs)
            changes.insert(changes.end(), {{run.first, 1}, {run.last, -1}});
    }
    std::ranges::sort(changes);
    uint64_t total = 0, since = 0;
    std::optional<uint64_t> ended;
    int running = 0;
    for (const auto& [time, change] : changes) {
        total += running > 1 ? time - since : 0;
        // On average, a run begins half a tick before its first sample, and ends as long after its
        // last. So each stretch is a tick longer than it shows, if there is room for that.
        if (running == 1 && change > 0)
            total += ended ? std::min(tick_, time - *ended) : tick_;
        else if (running == 2 && change < 0)
            ended = time;
        running += change;
        since = time;
    }
    return total;
}

}  // namespace perfx
