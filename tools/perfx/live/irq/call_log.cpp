// SPDX-License-Identifier: GPL-2.0
#include "live/irq/call_log.h"

#include <algorithm>

namespace perfx {

void CallLog::add(HandlerCall call) {
    // A threshold far below the usual call must not exhaust memory in a long interval.
    constexpr size_t most_in_an_interval = 1'000'000;
    if (by_task_)
        add(TaskLoss{1, call.duration, call});
    if (slower_than_ == 0 || call.duration < slower_than_)
        return;
    if (news_.slow.size() < most_in_an_interval)
        news_.slow.push_back(std::move(call));
    else
        news_.lost++;
}

void CallLog::add(const TaskLoss& loss) {
    TaskLoss& sum = tasks_[{loss.longest.tid, loss.longest.source, loss.longest.name}];
    if (sum.calls == 0 || loss.longest.duration > sum.longest.duration)
        sum.longest = loss.longest;
    sum.calls += loss.calls;
    sum.time += loss.time;
}

CallNews CallLog::take() {
    std::ranges::stable_sort(news_.slow, {}, &HandlerCall::start);
    for (auto& [key, loss] : std::exchange(tasks_, {}))
        news_.tasks.push_back(std::move(loss));
    return std::exchange(news_, {});
}

void keep_slowest(std::vector<HandlerCall>& slowest, std::span<const HandlerCall> more) {
    for (const HandlerCall& call : more) {
        const bool is_known = std::ranges::any_of(slowest, [&](const HandlerCall& known) {
            return known.cpu == call.cpu && known.end == call.end;
        });
        if (!is_known)
            slowest.insert(std::ranges::upper_bound(slowest, call.duration, std::greater(),
                                                    &HandlerCall::duration),
                           call);
        slowest.resize(std::min(slowest.size(), slowest_calls_kept));
    }
}

}  // namespace perfx
