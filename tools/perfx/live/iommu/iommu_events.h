// SPDX-License-Identifier: GPL-2.0
// The events of AMD's IOMMUs.
#pragma once

#include "base/file.h"
#include "live/events/pmu.h"
#include "live/host/pci.h"

namespace perfx {

bool is_iommu_pmu(std::string_view name);
std::vector<Pmu> iommu_pmus(const Pmus& pmus);
// As /sys/class/iommu has it.
std::string iommu_of(const Pmu& pmu);

// Only a driver that has been mended says. The others also add a running counter's whole value
// at every read, so they must be stopped first.
std::optional<size_t> iommu_counter_count(std::string_view pmu);

// What a 1 in devid_mask does to that bit of the requester id. Linux does not say, and
// mask_trial.h finds out.
enum class MaskMeaning { compares, ignores, no_effect };

// Throws if the PMU has no such term.
PmuFormat iommu_format(const Pmu& pmu, std::string_view term);
void match_requester(const Pmu& pmu, uint16_t requester, MaskMeaning meaning, Attr& attr);

// The PMU's events of these names, in order, with `group_read_format`.
std::vector<Event> iommu_events(const Pmu& pmu, const std::vector<std::string_view>& names);
// A leader starts disabled. Throws if the event may not be used.
Fd open_iommu_event(const Pmu& pmu, Event event, int leader = -1);

}  // namespace perfx
