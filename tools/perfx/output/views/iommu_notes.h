// SPDX-License-Identifier: GPL-2.0
// The sentences beneath the table of `iommutop`.
#pragma once

#include "live/iommu/device_loads.h"

namespace perfx {

// What to change comes first, as a small screen has room for only a few.
std::vector<std::string> iommu_notes(const std::vector<DeviceLoad>& rows,
                                     const IommuInterval& interval);

// What opening a row shows.
std::vector<std::string> device_details(const DeviceLoad& row, const IommuInterval& interval);

}  // namespace perfx
