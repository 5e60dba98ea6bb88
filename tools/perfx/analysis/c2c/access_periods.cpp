// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/access_periods.h"

#include "analysis/c2c/evidence.h"
#include "analysis/query/sort_keys.h"
#include "analysis/session/pass.h"
#include "base/key_table.h"

namespace perfx {
namespace {

class PeriodWorker {
public:
    static constexpr Feed feed = Feed::accesses;

    PeriodWorker(const Session& session, const Selection& selection)
        : resolver_(session, selection.needs_symbols()), filter_(selection, session) {}

    void take(const Sample& sample) {
        if (!filter_.picks_sample(sample, resolver_))
            return;
        // These are the bounds of LineAccess::period, so that the rows add up to the total.
        const uint64_t period = std::clamp<uint64_t>(sample.period, 1, UINT32_MAX);
        Sums own = {1, period};
        set_square(period, own.data());
        uint64_t* sums = by_source[std::array{recorded_source_of(sample)}];
        for (size_t i = 0; i < own.size(); i++)
            sums[i] += own[i];
    }

    KeyTable by_source{sum::count};

private:
    Resolver resolver_;
    Filter filter_;
};

}  // namespace

AccessPeriods sum_access_periods(const Session& session, const Selection& selection,
                                 const HitMeasure& measure) {
    Pass pass(session, "adding periods");
    const Workers<PeriodWorker> workers = pass.add<PeriodWorker>(
        [&] { return std::make_unique<PeriodWorker>(session, selection); })();
    const auto sum_of = [&](tally::Kinds kinds) {
        Sums total{};
        for (const auto& worker : workers) {
            worker->by_source.for_each([&](KeyTable::Key source, const uint64_t* sums) {
                if ((tally::kinds_of(source[0]) & kinds) == 0)
                    return;
                for (size_t i = 0; i < total.size(); i++)
                    total[i] += sums[i];
            });
        }
        return PeriodSum{total[sum::samples], total[sum::period], squares_in(total)};
    };
    return {sum_of(tally::bit(tally::loads)), sum_of(tally::bit(tally::stores)),
            sum_of(measure.kinds)};
}

}  // namespace perfx
