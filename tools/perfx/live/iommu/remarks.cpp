// SPDX-License-Identifier: GPL-2.0
#include "live/iommu/remarks.h"

namespace perfx {
namespace {

// At a microsecond each, so many events a second take a hundredth of the time.
constexpr double busy_rate = 10'000;
constexpr double high_miss_ratio = 0.1;
constexpr double small_mapping_bytes = 8192;

constexpr Remark strict_invalidation = {
    "strict_invalidation",
    "Strict invalidation is a likely cost, as each unmapping waits for the IOMMU",
    "Write DMA-FQ to /sys/bus/pci/devices/DEVICE/iommu_group/type, or boot with iommu.strict=0. A "
    "device "
    "can then reach a buffer for a moment after it is unmapped."};
constexpr Remark small_mappings = {
    "small_mappings", "Small mappings are a likely cost, as each new one misses the IOTLB",
    "Use larger requests or buffers, or a driver that keeps them mapped. Booting with "
    "iommu.passthrough=1 ends both the cost and the protection."};
constexpr Remark small_pages = {"small_pages",
                                "Small pages are the likely cause of the IOTLB misses",
                                "Back the guest's or the program's memory with huge pages."};

bool misses_often(const DeviceLoad& row) {
    return row.rates && row.rates->rates[DeviceRates::misses] >= busy_rate &&
           row.rates->of_lookups(DeviceRates::misses) >= high_miss_ratio;
}

// Without tracepoints, the device's misses must tie it to its IOMMU's invalidations.
bool unmaps_often(const DeviceLoad& row, const IommuInterval& interval) {
    if (interval.has_maps)
        return static_cast<double>(row.dma.unmaps) >= busy_rate * interval.seconds;
    return misses_often(row) && interval.counters.at(row.device.iommu).invalidations >= busy_rate;
}

// Without counters to confirm the misses, it takes ten times as many mappings.
bool maps_small_buffers(const DeviceLoad& row, const IommuInterval& interval) {
    const auto mean = row.mean_mapping();
    if (!mean || *mean > small_mapping_bytes)
        return false;
    const double rate = static_cast<double>(row.dma.maps) / interval.seconds;
    if (row.rates && row.rates->rates[DeviceRates::misses])
        return rate >= busy_rate && misses_often(row);
    return rate >= 10 * busy_rate;
}

bool misses_on_small_pages(const DeviceLoad& row) {
    return row.rates && misses_often(row) &&
           row.rates->of_lookups(DeviceRates::huge).value_or(1) < 0.5;
}

}  // namespace

std::vector<Remark> remarks_on(const DeviceLoad& row, const IommuInterval& interval) {
    std::vector<Remark> remarks;
    if (row.device.is_strict() && unmaps_often(row, interval))
        remarks.push_back(strict_invalidation);
    if (row.device.is_translated() && maps_small_buffers(row, interval))
        remarks.push_back(small_mappings);
    if (row.device.is_vfio() && misses_on_small_pages(row))
        remarks.push_back(small_pages);
    return remarks;
}

}  // namespace perfx
