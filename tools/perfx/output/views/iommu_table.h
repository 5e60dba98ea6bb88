// SPDX-License-Identifier: GPL-2.0
// What `iommutop` shows of one interval.
#pragma once

#include "live/iommu/device_loads.h"
#include "screen/live_table.h"

namespace perfx {

LiveTable iommu_table(IommuInterval given);

}  // namespace perfx
