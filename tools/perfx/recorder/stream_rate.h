// SPDX-License-Identifier: GPL-2.0
// The rate of an open event, which both --max-cost and -I change while it runs.
#pragma once

#include "recorder/collector.h"

namespace perfx {

// In nanoseconds. The kernel turns a clock's frequency into a period when it is opened.
double period_of_clock(const Attr& attr);

// What PERF_EVENT_IOC_PERIOD takes to make the period `factor` times the one that the user chose.
// That is a frequency if the event has one and is no clock.
uint64_t scaled_rate(const Event& event, double factor);

// Gives the kernel the rate that follows from the stream's thinning and variation. The part of a
// period that has passed is lost. A clock's samples go on claiming its first period, so this
// returns the value for Stream::period, to be set once the earlier samples are collected.
[[nodiscard]] uint64_t apply_rate(const Event& event, const Collector::Stream& stream);

}  // namespace perfx
