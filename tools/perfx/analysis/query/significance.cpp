// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/significance.h"

#include <algorithm>
#include <cmath>

namespace perfx {
namespace {

// The chance that a table of rows which did not change has any marked as changed.
constexpr double false_alarm_chance = 0.001;
// One stall of the machine can give a row a burst of samples, which no test of counts can tell from
// a change. So a row needs this many in the two recordings together.
constexpr double fewest_samples = 20;

double log_gamma(double x) {
    int sign = 0;
    return lgamma_r(x, &sign);
}

// Whether at least `hits` of `hits + misses` trials, each with this chance, is no likelier than
// `limit`. The counts need not be whole. The tail is a series of the incomplete beta function, and
// the ratio of its terms only falls, so a geometric series bounds what is left of it.
bool is_tail_within(double hits, double misses, double chance, double limit) {
    constexpr int most_terms = 100'000;
    const double trials = hits + misses;
    double term = std::exp(log_gamma(trials + 1) - log_gamma(hits + 1) - log_gamma(misses + 1) +
                           hits * std::log(chance) + (misses + 1) * std::log1p(-chance));
    double tail = 0;
    for (int i = 1; i <= most_terms && tail <= limit; i++) {
        const double ratio = chance * (trials + i) / (hits + i);
        if (!(ratio < 1))
            return false;
        if (tail + term / (1 - ratio) <= limit)
            return true;
        tail += term;
        term *= ratio;
    }
    return false;
}

// One row's sums as counts of equal samples.
class EqualSamples {
public:
    EqualSamples(const Both<SampledSum>& sums, const Both<SamplingModel>& models)
        : sums_(sums), models_(models), low_(sums[0].sum < sums[1].sum ? 0 : 1), high_(1 - low_) {
        const auto& [before, now] = sums;
        const double first = models[0].period, second = models[1].period;
        if (before.sum + now.sum <= 0)
            return;
        // The two estimates agree at equal rates. Otherwise each can miss a spread that only one
        // recording has, so the larger is taken.
        const double spread =
            std::max((before.squares / first + now.squares / second) / (before.sum + now.sum),
                     (before.squares + now.squares) / (before.sum * first + now.sum * second));
        sizes_ = {spread * first, spread * second};
    }

    double error() const {
        double variance = 0;
        for (const size_t side : {0U, 1U}) {
            // A count of 0 is no more certain than a count of 1.
            if (!models_[side].is_exact)
                variance += sums_[side].sum > 0 ? sums_[side].squares : sizes_[side] * sizes_[side];
        }
        return 2 * std::sqrt(variance) + missing();
    }

    // The p-value if all the row's samples were in the recording that is less likely to have them.
    double least_p_value() const {
        // The counts are quotients, and may be a rounding error short of whole.
        const double samples = sizes_[0] > 0 ? count(0) + count(1) : 0;
        return samples < fewest_samples - 1e-6
                   ? 1
                   : 2 * std::pow(std::min(chance(), 1 - chance()), samples);
    }

    bool is_significant(double level) const {
        if (sums_[high_].sum <= sums_[low_].sum + missing())
            return false;
        if (models_[0].is_exact && models_[1].is_exact)
            return true;
        return least_p_value() <= level &&
               is_tail_within(count(high_), count(low_) + models_[low_].missing_samples, chance(),
                              level / 2);
    }

private:
    double count(size_t side) const { return sums_[side].sum / sizes_[side]; }
    // The chance that a sample of an unchanged row is in the recording that has the larger sum.
    double chance() const { return models_[low_].period / (models_[0].period + models_[1].period); }
    double missing() const {
        return sizes_[low_] > 0 ? models_[low_].missing_samples * sizes_[low_] : 0;
    }

    const Both<SampledSum>& sums_;
    const Both<SamplingModel>& models_;
    // The recordings with the smaller and the larger sum.
    const size_t low_, high_;
    // What one of the equal samples stands for.
    Both<double> sizes_{};
};

// Each row's share of the chance of a false alarm: 1/k of it, for the least k at which no more
// than k rows could pass.
double level_for_each_row(std::vector<double> least_p_values) {
    std::ranges::sort(least_p_values);
    size_t k = 1;
    while (k < least_p_values.size() &&
           least_p_values[k] <= false_alarm_chance / static_cast<double>(k))
        k++;
    return false_alarm_chance / static_cast<double>(k);
}

}  // namespace

std::vector<Judgement> judge_differences(std::span<const Both<SampledSum>> rows,
                                         const Both<SamplingModel>& models) {
    std::vector<double> least_p_values;
    for (const Both<SampledSum>& row : rows) {
        if (const double least = EqualSamples(row, models).least_p_value();
            least <= false_alarm_chance)
            least_p_values.push_back(least);
    }
    const double level = level_for_each_row(std::move(least_p_values));

    std::vector<Judgement> judgements;
    judgements.reserve(rows.size());
    for (const Both<SampledSum>& row : rows) {
        const EqualSamples samples(row, models);
        judgements.push_back({samples.error(), samples.is_significant(level)});
    }
    return judgements;
}

}  // namespace perfx
