// SPDX-License-Identifier: GPL-2.0
#include "output/views/iommu_table.h"

#include <fmt/format.h>

#include "base/text.h"
#include "table/number_text.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

Table table_of(const std::vector<DeviceLoad>& rows, const IommuInterval& interval) {
    TableBuilder<DeviceLoad> builder("devices", rows);
    const auto name = [&](const char* id, const char* heading, int importance,
                          auto text) -> Column& {
        Column& column = builder.cells(id, heading, [&](const DeviceLoad& row) {
            const std::string whole = std::invoke(text, row.device);
            return Cell{whole, whole.empty() ? Value() : Value(whole)};
        });
        column.importance = importance;
        return column;
    };
    name("device", "DEVICE", 9, &PciDevice::address);
    name("name", "NAME", 1, &PciDevice::name).least_width = 16;
    name("driver", "DRIVER", 7, &PciDevice::driver);
    name("iommu", "IOMMU", 2, &PciDevice::iommu).in_text = !interval.iommus.empty();
    builder
        .cells("group", "GROUP",
               [](const DeviceLoad& row) {
                   const auto& group = row.device.group;
                   return group ? Cell{std::to_string(*group), *group} : Cell{"", {}};
               })
        .in_text = !interval.iommus.empty();

    const auto add = [&](const char* id, const char* heading, Kind kind, int importance,
                         bool in_text, const std::function<Number(const DeviceLoad&)>& number) {
        Column& column = builder.numbers(id, heading, kind, number);
        column.importance = importance;
        column.in_text = in_text;
    };
    const bool has_counters = !interval.counters.empty();
    const auto counted = [&](const char* id, const char* heading, int importance, size_t figure) {
        add(id, heading, Kind::count, importance, has_counters, [&](const DeviceLoad& row) {
            return row.rates ? number_of(row.rates->rates[figure]) : Number();
        });
    };
    counted("transactions_per_s", "TRANS/s", 8, DeviceRates::transactions);
    counted("iotlb_hits_per_s", "HIT/s", 5, DeviceRates::hits);
    counted("iotlb_misses_per_s", "MISS/s", 7, DeviceRates::misses);
    counted("walks_per_s", "WALK/s", 4, DeviceRates::walks);
    counted("remaps_per_s", "INTR/s", 3, DeviceRates::remaps);
    add("measured_percent", "SEEN", Kind::percent, 6, has_counters, [](const DeviceLoad& row) {
        return row.rates ? Number(100 * row.rates->share) : Number();
    });

    const auto traced = [&](const std::string& id, const char* heading, int importance,
                            bool is_known, uint64_t DmaActivity::*count) {
        add((id + "_per_s").c_str(), heading, Kind::count, importance, true,
            [&](const DeviceLoad& row) {
                return is_known ? Number(static_cast<double>(row.dma.*count) / interval.seconds)
                                : Number();
            });
        add(id.c_str(), "", Kind::count, 0, false,
            [&](const DeviceLoad& row) { return is_known ? Number(row.dma.*count) : Number(); });
    };
    traced("dma_maps", "MAP/s", 8, interval.has_maps, &DmaActivity::maps);
    traced("dma_unmaps", "UNMAP/s", 2, interval.has_maps, &DmaActivity::unmaps);
    traced("dma_bytes", "BYTES/s", 5, interval.has_maps, &DmaActivity::bytes);
    add("faults", "FAULTS", Kind::count, 8, true, [&](const DeviceLoad& row) {
        return interval.has_faults ? Number(row.dma.faults) : Number();
    });
    return builder.finish();
}

std::string fault_in_words(const DmaActivity::Fault& fault) {
    return fmt::format("{} at {:#x}", fault.is_write ? "write" : "read", fault.address);
}

void compare_totals(const IommuInterval& interval, LiveTable& live) {
    const auto json = [](std::optional<double> rate) {
        return rate ? Json(Decimal{*rate, 1}) : Json();
    };
    const auto add = [](std::optional<double>& sum, std::optional<double> part) {
        sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
    };
    std::optional<double> all_totals = 0, all_sums = 0;
    std::vector<Json> objects;
    for (const auto& [name, reading] : interval.counters) {
        const std::optional<double> sum = sum_of_devices(reading), total = reading.total;
        objects.push_back(json_object({{"iommu", name},
                                       {"counters", reading.counters},
                                       {"transactions_per_s", json(total)},
                                       {"sum_of_devices_per_s", json(sum)}}));
        add(all_totals, total);
        add(all_sums, sum);
        if (!sum)
            live.notes.push_back(fmt::format(
                "Some devices had no turn on {}'s counters; a longer -d gives them one.", name));
        else if (total && totals_disagree(*sum, *total))
            live.notes.push_back(fmt::format(
                "Warning: {} counted {} transactions/s, but its devices add up to {}: {}.", name,
                brief_number(*total), brief_number(*sum),
                *sum < *total
                    ? "bursts fell between the turns, or some requester has no row"
                    : "bursts fell into the turns, or the filter takes in other devices"));
    }
    live.summary.push_back({"iommus", objects});
    const auto text = [](std::optional<double> rate) { return rate ? brief_number(*rate) : "n/a"; };
    if (!interval.counters.empty())
        live.table.caption.push_back(fmt::format("Transactions/s: {} unfiltered, {} in the rows",
                                                 text(all_totals), text(all_sums)));
}

std::vector<std::string> details_of(const DeviceLoad& row) {
    std::vector<std::string> lines;
    const uint16_t id = row.device.requester;
    if (row.is_pci)
        lines.push_back(fmt::format("Requester id: {:#06x} ({:02x}:{:02x}.{})", id, id >> 8,
                                    id >> 3 & 0x1f, id & 7));
    if (!row.twins.empty())
        lines.push_back(fmt::format("The IOMMU's counts include {}, behind the same bridge.",
                                    fmt::join(row.twins, ", ")));
    for (const DmaActivity::Fault& fault : row.dma.fault_list)
        lines.push_back("Fault: " + fault_in_words(fault));
    return lines;
}

JsonMembers more_of(const DeviceLoad& row, bool has_faults) {
    std::vector<Json> faults;
    faults.reserve(row.dma.fault_list.size());
    for (const DmaActivity::Fault& fault : row.dma.fault_list)
        faults.push_back(json_object({{"address", address_text(fault.address)},
                                      {"access", fault.is_write ? "write" : "read"}}));
    return {{"requester_id", json_if(row.is_pci, row.device.requester)},
            {"shares_counts_with", row.twins},
            {"first_faults", json_if(has_faults, faults)}};
}

std::vector<LiveMetric> metrics_of(const IommuInterval& interval) {
    // clang-format off
    std::vector<LiveMetric> metrics = {
        {"perfx_iommu_transactions_per_second", "Transactions in the last interval.", "transactions_per_s"},
        {"perfx_iommu_iotlb_hits_per_second", "IOTLB hits in the last interval.", "iotlb_hits_per_s"},
        {"perfx_iommu_iotlb_misses_per_second", "IOTLB misses in the last interval.", "iotlb_misses_per_s"},
        {"perfx_iommu_walks_per_second", "Page table walks in the last interval.", "walks_per_s"},
        {"perfx_iommu_remaps_per_second", "Remapped interrupts in the last interval.", "remaps_per_s"},
        {"perfx_iommu_measured_ratio", "The share of the last interval that the device had a counter.", "measured_percent", 100},
        {"perfx_iommu_dma_maps_per_second", "DMA mappings made in the last interval.", "dma_maps_per_s"},
        {"perfx_iommu_dma_maps_total", "DMA mappings made since iommutop started.", "dma_maps"},
        {"perfx_iommu_dma_unmaps_total", "DMA mappings ended since iommutop started.", "dma_unmaps"},
        {"perfx_iommu_dma_mapped_bytes_total", "Bytes mapped since iommutop started.", "dma_bytes"},
        {"perfx_iommu_faults_total", "I/O page faults since iommutop started.", "faults"},
        {"perfx_iommu_interval_seconds", "The length of the last interval.", "", 1, interval.seconds},
        {"perfx_iommu_lost_records_total", "Tracepoint records that are in no device's figures.", "", 1, interval.dma.lost},
    };
    for (const auto& [name, reading] : interval.counters)
        metrics.push_back({"perfx_iommu_unfiltered_transactions_per_second",
                           "All of an IOMMU's transactions in the last interval.", "", 1, reading.total, {"iommu", name}});
    // clang-format on
    return metrics;
}

}  // namespace

LiveTable iommu_table(IommuInterval interval) {
    const auto rows = std::make_shared<const std::vector<DeviceLoad>>(device_loads(interval));
    LiveTable live;
    live.set_table(table_of(*rows, interval));
    live.usual_order = interval.counters.empty() ? "dma_maps_per_s" : "transactions_per_s";
    std::vector<std::string> sources;
    if (!interval.counters.empty())
        sources.emplace_back("AMD IOMMU counters");
    if (interval.has_maps || interval.has_faults)
        sources.emplace_back("tracepoints");
    live.table.caption = {fmt::format("perfx iommutop: {} devices, {} IOMMU{}; from {}",
                                      rows->size(), interval.iommus.size(),
                                      interval.iommus.size() == 1 ? "" : "s",
                                      sources.empty() ? "sysfs alone" : join_with(sources, "and"))};
    compare_totals(interval, live);
    live.summary.push_back({"lost_records", interval.dma.lost});

    for (const DeviceLoad& row : *rows) {
        live.identities.push_back(row.device.address);
        if (row.dma.faults > 0)
            live.notes.push_back(fmt::format("{}: {} I/O page faults, the first a {}.",
                                             row.device.address, row.dma.faults,
                                             fault_in_words(row.dma.fault_list[0])));
        if (!row.twins.empty() && row.device.address < row.twins[0])
            live.notes.push_back(fmt::format("{} and {} are one requester, and share their counts.",
                                             row.device.address, fmt::join(row.twins, ", ")));
    }
    if (interval.dma.lost > 0)
        live.notes.push_back(fmt::format(
            "Warning: {} tracepoint records were lost, and are in no row.", interval.dma.lost));
    live.metrics = metrics_of(interval);
    live.label_columns = {"device", "driver", "iommu"};
    std::ranges::move(interval.notes, std::back_inserter(live.notes));
    live.details = [rows](size_t row) { return details_of((*rows)[row]); };
    live.more_of_row = [rows, has_faults = interval.has_faults](size_t row) {
        return more_of((*rows)[row], has_faults);
    };
    return live;
}

}  // namespace perfx
