// SPDX-License-Identifier: GPL-2.0
// Varies the periods of `record -I`, so that the samples do not beat with a periodic interrupt.
//
// If a fixed period is near a simple multiple of an interrupt's, the samples keep landing in the
// same few places of it, however long the run. The kernel cannot vary a period by itself. So a run
// is divided into stretches, and for each one every CPU's period is drawn at random around the
// chosen one. Few stretches then beat, and their errors have either sign.
//
// A change takes an IPI, and loses the part of a period that has passed: half a sample, on average.
// So after N periods a stretch lasts for 4 sqrt(N) more. That makes sqrt(N) / 2 changes in all,
// whose loss is a quarter of the sampling error of sqrt(N), and a long run has hardly any. A
// stretch is measured in time or by the counter, and never in samples: one that beats would then
// end early if it gave too many, and last if it gave too few.
#pragma once

#include <chrono>
#include <random>

#include "recorder/collector.h"

namespace perfx {

// How many periods the next stretch lasts at least, after `periods` in all.
double stretch_after(double periods);

// The factor on the event's period for a `draw` from -1 to 1. It is within a sixteenth of 1, and
// above 1 if the event would otherwise exceed `most_frequent` samples a second.
double variation_for(double draw, const Event& event, uint64_t most_frequent);

class PeriodVarier {
public:
    // Draws the first periods. The events are not yet enabled.
    PeriodVarier(const EventList& list, Collector& collector);

    // After each round, while the events are enabled. A change appends the records from before it.
    void update(std::string& records);

private:
    using Clock = std::chrono::steady_clock;

    struct Varied {
        const Event* event;
        Collector::Stream* stream;
        // In the stretches that have ended.
        double periods = 0;
        // At the start of the current stretch. The first starts with the first update().
        std::optional<Clock::time_point> since = {};
        uint64_t count = 0;
        // Reading the count takes an IPI too.
        Clock::time_point next_look = {};
    };

    bool ends_stretch(Varied& varied, Clock::time_point now);
    void draw(Varied& varied);
    void change(Varied& varied, std::string& records);

    Collector& collector_;
    const uint64_t most_frequent_;
    std::vector<Varied> varied_;
    std::mt19937_64 random_{std::random_device()()};
};

}  // namespace perfx
