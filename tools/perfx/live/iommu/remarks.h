// SPDX-License-Identifier: GPL-2.0
// The likely causes of a device's load on the IOMMU, and what to change.
//
// These are rules of thumb. Each needs both a rate that is high enough to matter, and a setting or
// a size that the user can change.
#pragma once

#include "live/iommu/device_loads.h"

namespace perfx {

// No text has a figure, so that a remark stays the same from one interval to the next.
struct Remark {
    // Its name in JSON.
    std::string_view name;
    std::string_view cause;
    std::string_view advice;
};

std::vector<Remark> remarks_on(const DeviceLoad& row, const IommuInterval& interval);

}  // namespace perfx
