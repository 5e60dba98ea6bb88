// SPDX-License-Identifier: GPL-2.0
#include "live/iommu/device_loads.h"

#include <cmath>

namespace perfx {

std::optional<double> DeviceLoad::mean_mapping() const {
    if (dma.maps == 0 || is_partly_traced)
        return std::nullopt;
    return static_cast<double>(dma.bytes) / static_cast<double>(dma.maps);
}

std::vector<DeviceLoad> device_loads(const IommuInterval& interval) {
    auto active = interval.dma.devices;
    std::vector<DeviceLoad> rows;
    for (const PciDevice& device : interval.devices) {
        const auto dma = active.extract(device.address);
        if (device.is_infrastructure && !dma && !interval.chosen.contains(device.address))
            continue;
        DeviceLoad& row =
            rows.emplace_back(DeviceLoad{device, true, {}, dma ? dma.mapped() : DmaActivity(), {}});
        row.is_partly_traced = interval.partly_traced.contains(device.address);
        const auto iommu = interval.counters.find(device.iommu);
        if (iommu != interval.counters.end() &&
            iommu->second.by_requester.contains(device.requester))
            row.rates = iommu->second.by_requester.at(device.requester);
    }
    std::map<std::pair<std::string, uint16_t>, std::vector<std::string>> alike;
    for (const DeviceLoad& row : rows)
        alike[{row.device.iommu, row.device.requester}].push_back(row.device.address);
    for (DeviceLoad& row : rows) {
        if (row.rates)
            row.twins = alike[{row.device.iommu, row.device.requester}];
        std::erase(row.twins, row.device.address);
    }
    // They are on another bus, or came and went between two looks.
    for (const auto& [name, dma] : active) {
        rows.push_back({{}, false, {}, dma, {}});
        rows.back().device.address = name;
    }
    std::erase_if(rows, [&](const DeviceLoad& row) {
        return !interval.chosen.empty() && !interval.chosen.contains(row.device.address);
    });
    return rows;
}

// Each requester counts once, however many devices share it.
std::optional<double> sum_of_devices(const IommuReading& reading) {
    double sum = 0;
    for (const auto& [requester, device] : reading.by_requester) {
        const auto& rate = device.rates[DeviceRates::transactions];
        if (!rate)
            return std::nullopt;
        sum += *rate;
    }
    return sum;
}

bool totals_disagree(double sum, double total) {
    // Below this rate, a few bursts decide.
    constexpr double least_rate = 1000, tolerance = 0.1;
    return std::max(sum, total) >= least_rate && std::abs(sum - total) > tolerance * total;
}

}  // namespace perfx
