// SPDX-License-Identifier: GPL-2.0
#include "recorder/slow_samples.h"

#include <algorithm>
#include <utility>

namespace perfx {

SlowSamples::Key SlowSamples::key_of(int source, size_t buffer, int tid) {
    return {source, kind_of(source) == SourceKind::thread ? tid : static_cast<int64_t>(buffer)};
}

void SlowSamples::hold(int source, size_t buffer, int tid, Held sample) {
    std::deque<Held>& held = held_[key_of(source, buffer, tid)];
    // A thread's samples come a CPU at a time.
    const auto place = held.empty() || held.back().time <= sample.time
                           ? held.end()
                           : std::ranges::upper_bound(held, sample.time, {}, &Held::time);
    held.insert(place, std::move(sample));
}

std::vector<SlowSamples::Held> SlowSamples::release(const std::vector<SlowSpan>& calls) {
    // At the usual rate, that is a call of four seconds.
    constexpr size_t most_of_an_open_call = 16384;
    std::vector<Held> released;
    // Returns whether the call is slow, unless it is known to be.
    const auto let_out = [&](const SlowSpan& call, bool is_known) {
        std::deque<Held>& held = held_[key_of(call.source, call.buffer, call.tid)];
        const auto first = std::ranges::lower_bound(held, call.start, {}, &Held::time);
        const auto last = std::ranges::upper_bound(held, call.end, {}, &Held::time);
        const auto sampling =
            static_cast<uint64_t>(static_cast<double>(last - first) * sample_cost_);
        if (!is_known && first != last && call.duration < slower_than_ + sampling)
            return false;
        std::move(first, last, std::back_inserter(released));
        held.erase(first, last);
        return true;
    };
    for (const SlowSpan& call : std::exchange(last_calls_, {}))
        let_out(call, true);
    for (const SlowSpan& call : calls) {
        if (let_out(call, false))
            last_calls_.push_back(call);
    }
    for (auto& [key, held] : held_) {
        if (held.size() > most_of_an_open_call)
            held.erase(held.begin(), held.end() - most_of_an_open_call);
    }
    slow_calls_ += last_calls_.size();
    return released;
}

}  // namespace perfx
