// SPDX-License-Identifier: GPL-2.0
#include "recorder/sample_filter.h"

#include <fmt/core.h>
#include <unistd.h>
#include <utility>

namespace perfx {

std::string filter_without_own_hits() {
    return fmt::format("(common_pid != {})", getpid());
}

void SampleFilter::take_over_own_hits(const EventList& list) {
    own_pid_ = getpid();
    const std::string filter = filter_without_own_hits();
    for (size_t i = 0; i < list.events.size(); i++) {
        if (list.events[i].filter.find(filter) != std::string::npos)
            without_own_hits_.insert(i);
    }
}

void SampleFilter::take_over_levels(size_t index, Event& event) {
    Attr& attr = event.attr;
    if (attr.exclude_user != 0 || attr.exclude_kernel != 0)
        levels_[index] = {attr.exclude_user != 0, attr.exclude_kernel != 0};
    attr.exclude_user = attr.exclude_kernel = attr.exclude_hv = 0;
}

void SampleFilter::describe(size_t index, Attr& attr) const {
    if (const auto excluded = levels_.find(index); excluded != levels_.end()) {
        attr.exclude_user = excluded->second.user;
        attr.exclude_kernel = excluded->second.kernel;
    }
}

void SampleFilter::follow(const Target& target) {
    follows_children_ = target.inherit;
    // A workload joins at its exec. Until then it is a copy of the recorder.
    for (const int thread : target.threads)
        lives_[thread][0] = !target.start_on_exec;
}

void SampleFilter::notice(const Record& record, uint64_t time) {
    if (on_whole_cpus_.empty())
        return;
    latest_ = std::max(latest_, time);
    if (record.type == PERF_RECORD_EXIT)
        lives_[read_task(record).tid][time] = false;
    else if (record.type == PERF_RECORD_FORK && follows_children_)
        lives_[read_task(record).tid][time] = true;
    else if (record.type == PERF_RECORD_COMM && read_comm(record).is_exec)
        lives_[read_comm(record).tid][time] = true;
}

void SampleFilter::forget_exited() {
    const uint64_t before = std::exchange(latest_at_last_call_, latest_);
    std::erase_if(lives_, [&](const auto& life) {
        const auto [time, is_targets] = *life.second.rbegin();
        return !is_targets && time < before;
    });
}

bool SampleFilter::keeps_level(size_t index, const Record& sample) const {
    const auto excluded = levels_.find(index);
    if (excluded == levels_.end())
        return true;
    const bool is_user = (sample.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    return !(is_user ? excluded->second.user : excluded->second.kernel);
}

bool SampleFilter::keeps_thread(int thread, uint64_t time) const {
    const auto life = lives_.find(thread);
    if (life == lives_.end())
        return false;
    const auto next = life->second.upper_bound(time);
    return next != life->second.begin() && std::prev(next)->second;
}

}  // namespace perfx
