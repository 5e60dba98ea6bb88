// SPDX-License-Identifier: GPL-2.0
#include "live/iommu/iommu_events.h"

#include <cerrno>
#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "live/events/event_parser.h"
#include "live/events/open_errors.h"
#include "live/events/perf_fd.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

constexpr std::string_view prefix = "amd_iommu_";

}  // namespace

bool is_iommu_pmu(std::string_view name) {
    return name.starts_with(prefix);
}

std::vector<Pmu> iommu_pmus(const Pmus& pmus) {
    std::vector<Pmu> found = pmus.all();
    std::erase_if(found, [](const Pmu& pmu) { return !is_iommu_pmu(pmu.name); });
    return found;
}

std::string iommu_of(const Pmu& pmu) {
    return "ivhd" + pmu.name.substr(prefix.size());
}

std::optional<size_t> iommu_counter_count(std::string_view pmu) {
    return parse_unsigned(
        read_text(sysfs_path(fmt::format("bus/event_source/devices/{}/caps/num_counters", pmu)))
            .value_or(""));
}

PmuFormat iommu_format(const Pmu& pmu, std::string_view term) {
    if (const auto format = pmu.format(term))
        return *format;
    throw Error(fmt::format("{} has no term {}", pmu.name, term));
}

void match_requester(const Pmu& pmu, uint16_t requester, MaskMeaning meaning, Attr& attr) {
    // The driver takes an id and a mask of 0 for no filter. So 00:00.0 must take in 00:00.1.
    const uint16_t ignored = requester == 0 ? 1 : 0;
    iommu_format(pmu, "devid").store(requester, attr);
    iommu_format(pmu, "devid_mask")
        .store(meaning == MaskMeaning::ignores ? ignored : UINT16_MAX, attr);
}

std::vector<Event> iommu_events(const Pmu& pmu, const std::vector<std::string_view>& names) {
    EventList list;
    EventParser parser;
    for (const std::string_view name : names) {
        parser.parse(fmt::format("{}/{}/", pmu.name, name), list);
        list.events.back().attr.exclude_guest = 0;
        list.events.back().attr.read_format = group_read_format;
    }
    return std::move(list.events);
}

Fd open_iommu_event(const Pmu& pmu, Event event, int leader) {
    event.attr.disabled = leader < 0;
    const int cpu = pmu.cpus && !pmu.cpus->empty() ? *pmu.cpus->begin() : 0;
    if (Fd fd = perf_open(event.attr, -1, cpu, leader, 0))
        return fd;
    const int error = errno;
    throw_if_out_of_descriptors(error);
    if (error == EACCES || error == EPERM || error == ENOSYS)
        throw explain_denial(error, event, {.cpu = cpu}, Privileges::of_this_process());
    throw explain_unsupported(error, event);
}

}  // namespace perfx
