// SPDX-License-Identifier: GPL-2.0
#include "live/iommu/device_filter.h"

#include <algorithm>
#include <fmt/core.h>
#include <functional>

#include "base/error.h"
#include "live/iommu/mask_trial.h"

namespace perfx {
namespace {

const Pmu& pmu_of(const PciDevice& device, const Pmus& pmus) {
    for (const Pmu& pmu : pmus.all()) {
        if (is_iommu_pmu(pmu.name) && iommu_of(pmu) == device.iommu)
            return pmu;
    }
    throw Error(fmt::format("{} is not behind an IOMMU that has counters", device.address),
                "`perfx iommutop` shows each device's IOMMU");
}

// `event` again, for `device`.
Event for_device(Event event, const Pmu& pmu, const PciDevice& device, MaskMeaning meaning,
                 bool has_several) {
    for (const char* term : {"devid", "devid_mask"}) {
        const PmuFormat format = iommu_format(pmu, term);
        if ((event.attr.*format.word & format.mask) != 0)
            throw UsageError(fmt::format("{} has a {} already", event.name, term),
                             "drop that, or --device");
    }
    match_requester(pmu, device.requester, meaning, event.attr);
    event.name += has_several ? "@" + device.address : "";
    return event;
}

// Unlike iommutop, stat cannot go on with the trial while it counts, so it waits longer.
MaskMeaning settle_mask(const Pmus& pmus, std::vector<std::string>& notes) {
    const auto meaning = try_mask(iommu_pmus(pmus), std::chrono::milliseconds(200));
    if (meaning == MaskMeaning::no_effect)
        throw Error(
            "this IOMMU's counters cannot tell devices apart: a filter for a device that "
            "does not exist counts with either devid_mask",
            "leave out --device; `perfx iommutop` shows each device's DMA mappings");
    if (!meaning)
        notes.emplace_back(
            "the filter of --device is untried, as no transaction was counted before the start; "
            "if it takes in other devices, start again while one is busy");
    return meaning.value_or(MaskMeaning::compares);
}

}  // namespace

std::vector<std::string> restrict_to_devices(EventList& list, const Pmus& pmus,
                                             const std::vector<std::string>& addresses) {
    const auto is_of_iommu = [](const Event& event) { return is_iommu_pmu(event.hardware); };
    if (std::ranges::none_of(list.events, is_of_iommu))
        throw UsageError("--device needs an event of an AMD IOMMU",
                         "add -e amd_iommu/mem_trans_total/");

    EventList result;
    const auto add = [&](EventGroup group, const std::function<Event(Event)>& change) {
        for (size_t& member : group.members) {
            result.events.push_back(change(list.events[member]));
            member = result.events.size() - 1;
        }
        result.groups.push_back(group);
    };
    const auto is_on = [&](const EventGroup& group, const auto& test) {
        return std::ranges::any_of(group.members, [&](size_t i) { return test(list.events[i]); });
    };

    PciBus bus;
    const std::vector<PciDevice> others = bus.devices();
    std::vector<std::string> notes;
    std::optional<MaskMeaning> meaning;
    const size_t rows = list.events.back().row + 1;
    for (size_t i = 0; i < addresses.size(); i++) {
        const PciDevice device = bus.find(addresses[i]);
        const Pmu& pmu = pmu_of(device, pmus);
        if (!meaning)
            meaning = settle_mask(pmus, notes);
        const MaskMeaning mask = *meaning;
        const size_t before = result.groups.size();
        for (const EventGroup& group : list.groups) {
            if (is_on(group, [&](const Event& event) { return event.hardware == pmu.name; }))
                add(group, [&](Event event) {
                    event.row += i * rows;
                    return is_of_iommu(event)
                               ? for_device(event, pmu, device, mask, addresses.size() > 1)
                               : event;
                });
        }
        if (result.groups.size() == before)
            throw UsageError(
                fmt::format("{} is behind {}, and no event is on that", device.address, pmu.name),
                "write amd_iommu without a number");
        for (const PciDevice& other : others) {
            if (other.address != device.address && other.iommu == device.iommu &&
                other.requester == device.requester && !other.is_infrastructure)
                notes.push_back(
                    fmt::format("the counts of {} include {}, as a bridge gives both "
                                "one requester id",
                                device.address, other.address));
        }
    }
    for (const EventGroup& group : list.groups) {
        if (!is_on(group, is_of_iommu))
            add(group, std::identity());
    }
    list = std::move(result);
    return notes;
}

}  // namespace perfx
