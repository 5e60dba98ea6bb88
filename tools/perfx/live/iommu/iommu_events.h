// SPDX-License-Identifier: GPL-2.0
// The events of AMD's IOMMUs.
#pragma once

#include "live/events/pmu.h"
#include "live/host/pci.h"

namespace perfx {

bool is_iommu_pmu(std::string_view name);
// As /sys/class/iommu has it.
std::string iommu_of(const Pmu& pmu);

// Only a driver that has been mended says. The others also add a running counter's whole value
// at every read, so they must be stopped first.
std::optional<size_t> iommu_counter_count(std::string_view pmu);

void match_requester(const Pmu& pmu, uint16_t requester, Attr& attr);

// Makes the IOMMU events in `list` count for each of these devices alone. Returns what to tell
// the user.
std::vector<std::string> restrict_to_devices(EventList& list, const Pmus& pmus,
                                             const std::vector<std::string>& addresses);

}  // namespace perfx
