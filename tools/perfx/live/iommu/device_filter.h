// SPDX-License-Identifier: GPL-2.0
// `stat --device`: the IOMMU's events, for some devices alone.
#pragma once

#include "live/events/pmu.h"

namespace perfx {

// Makes the IOMMU events in `list` count for each of these devices alone. Returns what to tell
// the user.
std::vector<std::string> restrict_to_devices(EventList& list, const Pmus& pmus,
                                             const std::vector<std::string>& addresses);

}  // namespace perfx
