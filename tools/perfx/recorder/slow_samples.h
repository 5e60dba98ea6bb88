// SPDX-License-Identifier: GPL-2.0
// `record -I --slower-than`: keeps only the samples of slow calls.
//
// Whether a call is slow is known only once it has ended, so its samples are held back. Those that
// lie within a slow call are then let out. The rest make way for later ones.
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

    void hold(int source, size_t buffer, int tid, Held sample);
    // After each round, with the slow calls that have ended in it. Returns their samples.
    std::vector<Held> release(std::vector<SlowSpan> calls);

    uint64_t slow_calls() const { return slow_calls_; }

private:
    // A source on one CPU, or for a thread, on any. Its calls follow one another.
    using Key = std::pair<int, int64_t>;
    static Key key_of(int source, size_t buffer, int tid);

    std::map<Key, std::deque<Held>> held_;
    // A thread's samples on another CPU can come a round later than the news of its call.
    std::vector<SlowSpan> last_calls_;
    uint64_t slow_calls_ = 0;
};

}  // namespace perfx
