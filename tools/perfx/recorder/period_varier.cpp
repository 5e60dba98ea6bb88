// SPDX-License-Identifier: GPL-2.0
#include "recorder/period_varier.h"

#include <cmath>

#include "live/events/sampling.h"
#include "recorder/stream_rate.h"

namespace perfx {

namespace {

constexpr double shortest_stretch = 64;

}  // namespace

double stretch_after(double periods) {
    return std::max(shortest_stretch, 4 * std::sqrt(periods));
}

double variation_for(double draw, const Event& event, uint64_t most_frequent) {
    // The chosen period is mostly a round number, and so the likeliest to beat, as 4,000 Hz does
    // with the tick. At the least distance from it, a stretch drifts by a whole period.
    constexpr double least = 1 / shortest_stretch, most = 1.0 / 16;
    const double distance = least + std::abs(draw) * (most - least);
    // The frequency of a PMU event with a fixed period is unknown.
    const double frequency = event.is_clock() ? 1e9 / static_cast<double>(scaled_rate(event, 1))
                             : event.attr.freq != 0 ? static_cast<double>(event.attr.sample_freq)
                                                    : 0;
    const bool may_shorten = frequency / (1 - distance) <= static_cast<double>(most_frequent);
    return draw < 0 && may_shorten ? 1 - distance : 1 + distance;
}

PeriodVarier::PeriodVarier(const EventList& list, Collector& collector)
    : collector_(collector), most_frequent_(max_frequency()) {
    for (Collector::Stream& stream : collector.streams()) {
        const Event& event = list.events[stream.event];
        if (!can_vary_period(event))
            continue;
        draw(varied_.emplace_back(Varied{&event, &stream}));
        stream.period = apply_rate(event, stream);
    }
}

void PeriodVarier::draw(Varied& varied) {
    varied.stream->variation = variation_for(std::uniform_real_distribution(-1.0, 1.0)(random_),
                                             *varied.event, most_frequent_);
}

void PeriodVarier::update(std::string& records) {
    const Clock::time_point now = Clock::now();
    for (Varied& varied : varied_) {
        if (now >= varied.next_look && ends_stretch(varied, now))
            change(varied, records);
    }
}

bool PeriodVarier::ends_stretch(Varied& varied, Clock::time_point now) {
    constexpr Clock::duration longest_wait = std::chrono::seconds(1);
    const Event& event = *varied.event;
    const Collector::Stream& stream = *varied.stream;
    const Clock::duration elapsed = now - varied.since.value_or(now);
    varied.since = now - elapsed;

    const double seconds = std::chrono::duration<double>(elapsed).count();
    const auto rate =
        static_cast<double>(scaled_rate(event, stream.thinning.value_or(1) * stream.variation));
    double periods = event.is_clock() ? seconds * 1e9 / rate : seconds * rate;
    uint64_t count = varied.count;
    if (!event.is_clock() && event.attr.freq == 0) {
        // An IRQ-bound event gives only its count in the handlers, which makes its stretches
        // longer.
        count = std::max(count, Samplers::read(*stream.fd, event.attr).value);
        periods = static_cast<double>(count - varied.count) / rate;
        varied.next_look = now + std::min(elapsed / 2, longest_wait);
    }
    if (periods < stretch_after(varied.periods))
        return false;
    varied.periods += periods;
    varied.since = now;
    varied.count = count;
    return true;
}

void PeriodVarier::change(Varied& varied, std::string& records) {
    Collector::Stream& stream = *varied.stream;
    draw(varied);
    if (!varied.event->is_clock()) {
        stream.period = apply_rate(*varied.event, stream);
        return;
    }
    // The collector has to know which samples came before the change. Stopping the clock for that
    // would take two more IPIs, and lose samples. But the first new sample comes a whole period
    // after the change, so until then the buffer has only old ones. If we were kept from looking in
    // time, that was most likely on our return from the kernel, and what has come since is new.
    collector_.collect_from(stream.buffer, records);
    const Clock::time_point before = Clock::now();
    const uint64_t period = apply_rate(*varied.event, stream);
    if (Clock::now() - before < std::chrono::nanoseconds(period / 2))
        collector_.collect_from(stream.buffer, records);
    stream.period = period;
}

}  // namespace perfx
