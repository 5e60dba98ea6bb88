// SPDX-License-Identifier: GPL-2.0
#include "live/cost/budget.h"

#include <algorithm>

namespace perfx {
namespace {

// As parts of the limit. Between `low` and 1 nothing changes, since each change drops the part of
// a period that has passed.
constexpr double aim = 0.85, low = 0.7, alarm = 1.5;
// Thinning cannot lower the other costs, so samples keep this much whatever those are.
constexpr double kept_for_samples = 0.1;
// A CPU that was idle may be about to get busy.
constexpr double fastest_rise = 4;

constexpr double usual_window = 100e6, longest_window = 2e9;
constexpr uint64_t samples_for_an_alarm = 16, samples_to_judge = 64;

}  // namespace

Budget::Budget(double limit, double expected)
    : limit_(limit), thinning_(expected > limit ? expected / (aim * limit) : 1) {}

bool Budget::update(const Spent& spent) {
    const double time = spent.time - before_.time;
    const uint64_t samples = spent.samples - before_.samples;
    if (time <= 0)
        return false;
    const double of_samples = (spent.on_samples - before_.on_samples) / time / limit_;
    // Over a moment, the rest is mostly the recorder's start. In the first window it still has
    // that, which must not keep a rate that is too low from rising.
    const bool counts_the_rest =
        time >= usual_window && (before_.time >= usual_window || of_samples >= low);
    const double used =
        of_samples +
        (counts_the_rest ? (spent.on_the_rest - before_.on_the_rest) / time / limit_ : 0);
    if (!(of_samples > alarm && samples >= samples_for_an_alarm) &&
        !(time >= usual_window && samples >= samples_to_judge) && time < longest_window)
        return false;

    before_ = spent;
    const double wanted = std::min(used / aim, of_samples / kept_for_samples);
    if (used > 1 ? wanted < 1.1 && wanted > 0.5 : used >= low)
        return false;
    const double old = thinning_;
    thinning_ = std::max(thinning_ * std::max(wanted, 1 / fastest_rise), 1.0);
    return thinning_ != old;
}

}  // namespace perfx
