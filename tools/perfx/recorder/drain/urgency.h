// SPDX-License-Identifier: GPL-2.0
// Gets a drainer the CPU as soon as it is woken.
//
// A busy tracepoint fills half a ring in a millisecond, and an ordinary thread can wait for several
// ticks. A drainer runs for microseconds at a time, so it can go first without holding anybody up.
// It takes the lowest real-time priority if it may. Otherwise it asks for a short time slice, which
// needs no privilege and lets it preempt other threads from Linux 6.12 on.
//
// A drainer's own system calls can be what is sampled, and with a tiny ring they then wake it again
// and again. So one that finds itself busy for half of the time gives the priority up.
#pragma once

#include <cstdint>

namespace perfx {

// It changes only the thread that makes it, and nothing that the thread starts.
class Urgency {
public:
    // Unless `chosen_priority` is 0, it is the user's real-time priority, and is never given up.
    explicit Urgency(int chosen_priority);

    // Call this after each wake-up.
    void check();

private:
    bool is_on_trial_ = false;
    unsigned wakeups_ = 0;
    // In nanoseconds, at the start of the stretch that is being judged.
    uint64_t since_ = 0;
    uint64_t cpu_time_ = 0;
};

}  // namespace perfx
