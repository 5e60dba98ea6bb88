// SPDX-License-Identifier: GPL-2.0
// `record -I --slower-than`: keeps only the samples of slow calls.
//
// Whether a call is slow is known only once it has ended, so its samples are held back. Those that
// lie within a slow call are then let out. The rest make way for later ones. A sample
// lengthens its call, in a guest by several microseconds, so a call must be slow without those.
#pragma once

#include <deque>
#include <map>

#include "live/irq/handler_sampling.h"

namespace perfx {

class SlowSamples {
public:
    struct Held {
        uint64_t time;
        std::string record;
    };

    // Both are in nanoseconds.
    void set_threshold(uint64_t slower_than, double sample_cost) {
        slower_than_ = slower_than;
        sample_cost_ = sample_cost;
    }

    void hold(int source, size_t buffer, int tid, Held sample);
    // After each round, with the slow calls that have ended in it. Returns their samples.
    std::vector<Held> release(const std::vector<SlowSpan>& calls);

    uint64_t slow_calls() const { return slow_calls_; }

private:
    // A source on one CPU, or for a thread, on any. Its calls follow one another.
    using Key = std::pair<int, int64_t>;
    static Key key_of(int source, size_t buffer, int tid);

    uint64_t slower_than_ = 0;
    double sample_cost_ = 0;
    std::map<Key, std::deque<Held>> held_;
    // A thread's samples on another CPU can come a round later than the news of its call.
    std::vector<SlowSpan> last_calls_;
    uint64_t slow_calls_ = 0;
};

}  // namespace perfx
