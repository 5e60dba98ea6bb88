// SPDX-License-Identifier: GPL-2.0
// Which device loads the IOMMU: AMD's counters, and the DMA and fault tracepoints of any kernel.
// This header joins what those two saw in one interval into a load for each device.
#pragma once

#include "live/host/pci.h"
#include "live/iommu/dma_events.h"
#include "live/iommu/iommu_counters.h"

namespace perfx {

struct IommuInterval {
    double seconds = 0;
    std::vector<Iommu> iommus;
    // Also those that went away during it.
    std::vector<PciDevice> devices;
    // By IOMMU, for those that have counters.
    std::map<std::string, IommuReading> counters;
    DmaReading dma;
    bool has_maps = false;
    bool has_faults = false;
    // The addresses of the devices that also map in a way that no dma tracepoint shows.
    std::set<std::string> partly_traced;
    // The addresses of the only devices to show, or none for all.
    std::set<std::string> chosen;
    // Why the rest is missing.
    std::vector<std::string> notes;
};

struct DeviceLoad {
    PciDevice device;
    bool is_pci = true;
    std::optional<DeviceRates> rates;
    DmaActivity dma;
    // The devices that the IOMMU cannot tell from it.
    std::vector<std::string> twins;
    // `dma` leaves out some of its mappings.
    bool is_partly_traced = false;

    // In bytes. Nothing without a mapping, or if the large ones may be missing.
    std::optional<double> mean_mapping() const;
};

std::vector<DeviceLoad> device_loads(const IommuInterval& interval);

// The transactions per second of all devices, or nothing if one had no turn on the counters.
std::optional<double> sum_of_devices(const IommuReading& reading);
// Whether that sum is further from the unfiltered total than taking turns would explain.
bool totals_disagree(double sum, double total);

}  // namespace perfx
