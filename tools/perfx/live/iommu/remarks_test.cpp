// SPDX-License-Identifier: GPL-2.0
#include "live/iommu/remarks.h"

#include <gtest/gtest.h>

namespace perfx {
namespace {

// One device for two seconds, with these rates.
struct Scene {
    std::string domain = "DMA-FQ";
    uint64_t maps = 0;
    uint64_t bytes_each = 4096;
    // Of a million lookups. Nothing for an IOMMU without counters.
    std::optional<double> misses = {};
    double huge = 0;
    double invalidations = 0;
    bool has_maps = true;
    bool is_partly_traced = false;
};

std::string remarks_in(const Scene& scene) {
    IommuInterval interval;
    interval.seconds = 2;
    interval.has_maps = scene.has_maps;
    PciDevice& device = interval.devices.emplace_back();
    device.address = "0000:01:00.0";
    device.iommu = "ivhd0";
    device.domain = scene.domain;
    DmaActivity& dma = interval.dma.devices[device.address];
    dma.maps = dma.unmaps = 2 * scene.maps;
    dma.bytes = dma.maps * scene.bytes_each;
    if (scene.is_partly_traced)
        interval.partly_traced = {device.address};
    if (scene.misses) {
        interval.counters["ivhd0"].invalidations = scene.invalidations;
        auto& rates = interval.counters["ivhd0"].by_requester[0].rates;
        rates[DeviceRates::hits] = 1e6 - *scene.misses;
        rates[DeviceRates::misses] = scene.misses;
        rates[DeviceRates::huge] = scene.huge;
    }
    std::string names;
    for (const Remark& remark : remarks_on(device_loads(interval).at(0), interval))
        names.append(names.empty() ? "" : " ").append(remark.name);
    return names;
}

TEST(IommuRemarks, StrictInvalidationTakesAStrictDomainAndManyUnmappings) {
    EXPECT_EQ(remarks_in({.domain = "DMA", .maps = 10'000}), "strict_invalidation");
    EXPECT_EQ(remarks_in({.domain = "DMA", .maps = 9'999}), "");
    EXPECT_EQ(remarks_in({.domain = "DMA-FQ", .maps = 10'000}), "");
}

TEST(IommuRemarks, CountersStandInOnlyForMissingTracepoints) {
    Scene scene{.domain = "DMA", .misses = 2e5, .invalidations = 5e4};
    EXPECT_EQ(remarks_in(scene), "");
    scene.has_maps = false;
    EXPECT_EQ(remarks_in(scene), "strict_invalidation");
    scene.invalidations = 100;
    EXPECT_EQ(remarks_in(scene), "");
}

TEST(IommuRemarks, SmallMappingsMustBeSmallManyTranslatedAndMissed) {
    EXPECT_EQ(remarks_in({.maps = 20'000, .misses = 2e5}), "small_mappings");
    EXPECT_EQ(remarks_in({.maps = 20'000, .bytes_each = 65536, .misses = 2e5}), "");
    EXPECT_EQ(remarks_in({.maps = 200'000, .misses = 2e4}), "");
    EXPECT_EQ(remarks_in({.maps = 20'000}), "");
    EXPECT_EQ(remarks_in({.maps = 200'000}), "small_mappings");
    EXPECT_EQ(remarks_in({.domain = "identity", .maps = 200'000}), "");
    EXPECT_EQ(remarks_in({.domain = "DMA", .maps = 200'000}), "strict_invalidation small_mappings");
}

TEST(IommuRemarks, MappingsAreNotCalledSmallWhereTheLargeOnesAreUntraced) {
    EXPECT_EQ(remarks_in({.maps = 200'000, .misses = 2e5, .is_partly_traced = true}), "");
}

TEST(IommuRemarks, HugePagesAreAdvisedOnlyToVfioThatLacksThem) {
    EXPECT_EQ(remarks_in({.domain = "VFIO", .misses = 2e5}), "small_pages");
    EXPECT_EQ(remarks_in({.domain = "VFIO", .misses = 2e5, .huge = 9e5}), "");
    EXPECT_EQ(remarks_in({.domain = "VFIO", .misses = 2e4}), "");
    EXPECT_EQ(remarks_in({.misses = 2e5}), "");
}

}  // namespace
}  // namespace perfx
