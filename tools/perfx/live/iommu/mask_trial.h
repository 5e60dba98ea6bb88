// SPDX-License-Identifier: GPL-2.0
// Finds out by trial what a 1 in devid_mask means.
//
// Two counters watch a device that does not exist, one with a mask of all ones and one with all
// zeros. The mask that asks for an exact match counts nothing, and the other counts every device.
// That takes some traffic, on any one of the machine's IOMMUs, since they are all alike.
#pragma once

#include <chrono>

#include "live/iommu/iommu_events.h"

namespace perfx {

// Returns at the first transaction, or with nothing if there was none within `timeout`. Throws if
// the counters may not be used.
std::optional<MaskMeaning> try_mask(const std::vector<Pmu>& pmus,
                                    std::chrono::milliseconds timeout);

}  // namespace perfx
