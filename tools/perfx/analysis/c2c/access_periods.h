// SPDX-License-Identifier: GPL-2.0
// The loads, stores and hits of a recording by their periods, which a comparison needs where the
// two recordings' rates differ.
#pragma once

#include "analysis/memory/access_counts.h"
#include "analysis/session/selection.h"

namespace perfx {

struct PeriodSum {
    uint64_t samples = 0;
    uint64_t period = 0;
    double squares = 0;

    void add(uint64_t one) {
        add_all({1, one, static_cast<double>(one) * static_cast<double>(one)});
    }
    void add_all(const PeriodSum& other) {
        samples += other.samples;
        period += other.period;
        squares += other.squares;
    }
};

struct AccessPeriods {
    PeriodSum loads, stores, hits;
};

AccessPeriods sum_access_periods(const Session& session, const Selection& selection,
                                 const HitMeasure& measure);

}  // namespace perfx
