// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/time_order.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace perfx {
namespace {

// A time, the batch's rank, and the item's index in its batch.
using Stamp = std::tuple<uint64_t, size_t, size_t>;

// The batches are added as a pass adds them: in order of their earliest time.
RC_GTEST_PROP(TimeMerger, DeliversWhatSortingWould, ()) {
    const auto times =
        *rc::gen::scale(0.2, rc::gen::arbitrary<std::vector<std::vector<uint8_t>>>());
    std::vector<TimeMerger::Turn> turns;
    turns.reserve(times.size() + 1);
    for (const std::vector<uint8_t>& batch : times)
        turns.emplace_back(batch.empty() ? 0 : std::ranges::min(batch), turns.size());
    std::ranges::sort(turns);
    turns.emplace_back(UINT64_MAX, SIZE_MAX);

    std::vector<Stamp> given, delivered;
    TimeMerger merger([] { return std::make_unique<TimedItems<Stamp>>(); },
                      [&](const TimedBatch& batch, const TimedBatch::Piece& piece) {
                          delivered.push_back(static_cast<const TimedItems<Stamp>&>(batch)[piece]);
                      });
    for (size_t turn = 0; turn < times.size(); turn++) {
        const size_t rank = turns[turn].second;
        TimeMerger::Batch batch = merger.empty_batch();
        for (size_t i = 0; i < times[rank].size(); i++)
            static_cast<TimedItems<Stamp>&>(*batch).add(
                times[rank][i], given.emplace_back(times[rank][i], rank, i));
        batch->sort();
        merger.add(std::move(batch), rank);
        merger.deliver_before(turns[turn + 1]);
    }
    std::ranges::sort(given);
    RC_ASSERT(delivered == given);
}

}  // namespace
}  // namespace perfx
