// SPDX-License-Identifier: GPL-2.0
// Does for a PMU what its driver cannot: keeps only the samples of the target's threads, or of one
// privilege level. Older kernels' IBS needs both.
//
// The events in question sample whole CPUs. The tracker still follows the target alone, so its
// records say which threads belong to that, and from when to when. A thread's FORK may be in
// another CPU's buffer than its first sample. So a sample is held until all buffers have been read
// once more, and is judged then.
//
// It also completes --exclude-perf, whose filter in the kernel knows only the recorder's first
// thread.
#pragma once

#include <unordered_map>

#include "live/host/target.h"
#include "model/event.h"
#include "perfdata/records.h"

namespace perfx {

// The tracepoint filter for --exclude-perf.
std::string filter_without_own_hits();

class SampleFilter {
public:
    // Takes the exclude_user and exclude_kernel of the event, which then opens without them.
    void take_over_levels(size_t index, Event& event);
    // The event will be opened on whole CPUs.
    void take_over_threads(size_t index) { on_whole_cpus_.insert(index); }

    // For the events that have filter_without_own_hits().
    void take_over_own_hits(const EventList& list);

    bool empty() const {
        return levels_.empty() && on_whole_cpus_.empty() && without_own_hits_.empty();
    }
    const std::set<size_t>& on_whole_cpus() const { return on_whole_cpus_; }
    // Makes an event's attr say which levels its samples lack.
    void describe(size_t index, Attr& attr) const;

    void follow(const Target& target);
    // For each of the tracker's records.
    void notice(const Record& record, uint64_t time);
    // Of the threads that had exited by the previous call, as samples of later ones may be held.
    void forget_exited();

    bool keeps_level(size_t index, const Record& sample) const;
    bool keeps_process(size_t index, int pid) const {
        return pid != own_pid_ || !without_own_hits_.contains(index);
    }
    bool keeps_thread(int thread, uint64_t time) const;

private:
    struct Excluded {
        bool user;
        bool kernel;
    };

    std::map<size_t, Excluded> levels_;
    std::set<size_t> on_whole_cpus_;
    std::set<size_t> without_own_hits_;
    int own_pid_ = 0;
    bool follows_children_ = false;
    // For each thread id, whether it is the target's from each time on. Ids are reused.
    std::unordered_map<int, std::map<uint64_t, bool>> lives_;
    uint64_t latest_ = 0;
    uint64_t latest_at_last_call_ = 0;
};

}  // namespace perfx
