// SPDX-License-Identifier: GPL-2.0
#include "output/views/iommu_notes.h"

#include <fmt/format.h>

#include "base/text.h"
#include "live/iommu/remarks.h"
#include "table/number_text.h"

namespace perfx {
namespace {

std::string fault_in_words(const DmaActivity::Fault& fault) {
    return fmt::format("{} at {:#x}", fault.is_write ? "write" : "read", fault.address);
}

std::string familiar_name(const PciDevice& device) {
    return device.known_as.size() == 1 ? device.known_as[0] : device.address;
}

std::string some_devices(std::vector<std::string> names) {
    if (constexpr size_t most = 4; names.size() > most) {
        const size_t others = names.size() - most + 1;
        names.resize(most);
        names.back() = fmt::format("{} more", others);
    }
    return join_with(names, "and");
}

std::string remark_in_words(const Remark& remark) {
    return fmt::format("{}. {}", remark.cause, remark.advice);
}

// Each remark comes once, for all its devices.
void add_remarks(const std::vector<DeviceLoad>& rows, const IommuInterval& interval,
                 std::vector<std::string>& notes) {
    std::map<std::string, std::vector<std::string>> devices;
    for (const DeviceLoad& row : rows) {
        for (const Remark& remark : remarks_on(row, interval))
            devices[remark_in_words(remark)].push_back(familiar_name(row.device));
    }
    for (const auto& [text, names] : devices)
        notes.push_back(fmt::format("{}: {}", some_devices(names), text));
}

void add_counter_notes(const std::string& iommu, const IommuReading& reading, bool has_all_rows,
                       std::vector<std::string>& notes) {
    // A driver that does not tell the number of counters seems to have none.
    if (reading.held == reading.counters)
        notes.push_back(fmt::format("Another process holds all of {}'s counters.", iommu));
    else if (reading.held > 0)
        notes.push_back(fmt::format(
            "Another process holds {} of {}'s {} counters, so each device is seen for less time.",
            reading.held, iommu, reading.counters));
    else if (reading.is_shared)
        notes.push_back(fmt::format(
            "Another process takes turns on {}'s counters, so each device is seen for less time.",
            iommu));

    const std::optional<double> sum = sum_of_devices(reading), total = reading.total;
    if (reading.mask == MaskMeaning::no_effect)
        notes.push_back(fmt::format(
            "{}'s counters cannot tell devices apart: a filter for a device that does not exist "
            "counts with either devid_mask.",
            iommu));
    else if (reading.had_wrong_mask)
        notes.push_back(fmt::format(
            "{}'s first traffic showed that devid_mask works the other way round, so its rows "
            "start with the next interval.",
            iommu));
    else if (!sum && reading.held < reading.counters)
        notes.push_back(fmt::format(
            "Some devices had no turn on {}'s counters; a longer -d gives them one.", iommu));
    else if (has_all_rows && sum && total && totals_disagree(*sum, *total))
        notes.push_back(fmt::format(
            "Warning: {} counted {} transactions/s, but its devices add up to {}: {}.", iommu,
            brief_number(*total), brief_number(*sum),
            *sum < *total ? "bursts fell between the turns, or some requester has no row"
                          : "bursts fell into the turns, or the filter takes in other devices"));
}

}  // namespace

std::vector<std::string> iommu_notes(const std::vector<DeviceLoad>& rows,
                                     const IommuInterval& interval) {
    std::vector<std::string> notes, partly_traced;
    add_remarks(rows, interval, notes);
    for (const auto& [name, reading] : interval.counters)
        add_counter_notes(name, reading, interval.chosen.empty(), notes);
    for (const DeviceLoad& row : rows) {
        if (row.dma.faults > 0)
            notes.push_back(fmt::format("{}: {} I/O page faults, the first a {}.",
                                        row.device.address, row.dma.faults,
                                        fault_in_words(row.dma.fault_list[0])));
        if (!row.twins.empty() && (row.device.address < row.twins[0] || !interval.chosen.empty()))
            notes.push_back(fmt::format("{} and {} are one requester, and share their counts.",
                                        row.device.address, fmt::join(row.twins, ", ")));
        if (row.is_partly_traced)
            partly_traced.push_back(familiar_name(row.device));
    }
    if (interval.dma.lost > 0)
        notes.push_back(fmt::format("Warning: {} tracepoint records were lost, and are in no row.",
                                    interval.dma.lost));
    if (!partly_traced.empty())
        notes.push_back(fmt::format(
            "{}: The DMA figures miss requests of several segments, which this kernel maps with "
            "dma_iova_link(). That has no dma tracepoint.",
            some_devices(partly_traced)));
    notes.insert(notes.end(), interval.notes.begin(), interval.notes.end());
    return notes;
}

std::vector<std::string> device_details(const DeviceLoad& row, const IommuInterval& interval) {
    std::vector<std::string> lines;
    const uint16_t id = row.device.requester;
    if (row.is_pci)
        lines.push_back(fmt::format("Requester id: {:#06x} ({:02x}:{:02x}.{})", id, id >> 8,
                                    id >> 3 & 0x1f, id & 7));
    if (!row.twins.empty())
        lines.push_back(fmt::format("The IOMMU's counts include {}, behind the same bridge.",
                                    fmt::join(row.twins, ", ")));
    for (const Remark& remark : remarks_on(row, interval))
        lines.push_back(remark_in_words(remark));
    for (const DmaActivity::Fault& fault : row.dma.fault_list)
        lines.push_back("Fault: " + fault_in_words(fault));
    return lines;
}

}  // namespace perfx
