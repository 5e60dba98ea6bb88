// SPDX-License-Identifier: GPL-2.0
#include "recorder/slow_samples.h"

#include <algorithm>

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

std::vector<SlowSamples::Held> SlowSamples::release(std::vector<SlowSpan> calls) {
    // At the usual rate, that is a call of four seconds.
    constexpr size_t most_of_an_open_call = 16384;
    std::vector<Held> released;
    for (const std::vector<SlowSpan>* spans : {&last_calls_, &calls}) {
        for (const SlowSpan& call : *spans) {
            std::deque<Held>& held = held_[key_of(call.source, call.buffer, call.tid)];
            const auto first = std::ranges::lower_bound(held, call.start, {}, &Held::time);
            const auto last = std::ranges::upper_bound(held, call.end, {}, &Held::time);
            std::move(first, last, std::back_inserter(released));
            held.erase(first, last);
        }
    }
    for (auto& [key, held] : held_) {
        if (held.size() > most_of_an_open_call)
            held.erase(held.begin(), held.end() - most_of_an_open_call);
    }
    slow_calls_ += calls.size();
    last_calls_ = std::move(calls);
    return released;
}

}  // namespace perfx
