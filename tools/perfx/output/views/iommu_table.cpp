// SPDX-License-Identifier: GPL-2.0
#include "output/views/iommu_table.h"

#include <fmt/format.h>

#include "base/text.h"
#include "live/iommu/remarks.h"
#include "output/views/iommu_notes.h"
#include "table/number_text.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

Cell known_as_cell(const DeviceLoad& row) {
    return {fmt::to_string(fmt::join(row.device.known_as, ",")), row.device.known_as};
}

Number percent_of_lookups(const DeviceLoad& row, DeviceRates::Figure figure) {
    const auto ratio = row.rates ? row.rates->of_lookups(figure) : std::nullopt;
    return ratio ? Number(100 * *ratio) : Number();
}

// CSV gains columns only at its end. So those that people want further left come twice, once for
// people under their heading, and once for programs.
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
    builder.cells("KNOWN-AS", "KNOWN-AS", known_as_cell).importance = 8;
    name("name", "NAME", 1, &PciDevice::name).least_width = 16;
    name("driver", "DRIVER", 5, &PciDevice::driver);
    name("iommu", "IOMMU", 2, &PciDevice::iommu).in_text = !interval.iommus.empty();
    builder
        .cells("group", "GROUP",
               [](const DeviceLoad& row) {
                   const auto& group = row.device.group;
                   return group ? Cell{std::to_string(*group), *group} : Cell{"", {}};
               })
        .in_text = !interval.iommus.empty();
    name("DOMAIN", "DOMAIN", 6, &PciDevice::domain).in_text = !interval.iommus.empty();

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
    counted("iotlb_hits_per_s", "HIT/s", 4, DeviceRates::hits);
    counted("iotlb_misses_per_s", "MISS/s", 7, DeviceRates::misses);
    const auto missed = [](const DeviceLoad& row) {
        return percent_of_lookups(row, DeviceRates::misses);
    };
    add("MISS%", "MISS%", Kind::percent, 7, has_counters, missed);
    counted("walks_per_s", "WALK/s", 3, DeviceRates::walks);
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
    traced("dma_bytes", "BYTES/s", 4, interval.has_maps, &DmaActivity::bytes);
    const auto mean = [](const DeviceLoad& row) { return number_of(row.mean_mapping()); };
    add("B/MAP", "B/MAP", Kind::count, 6, true, mean);
    add("faults", "FAULTS", Kind::count, 8, true, [&](const DeviceLoad& row) {
        return interval.has_faults ? Number(row.dma.faults) : Number();
    });

    builder.cells("known_as", "", known_as_cell).in_text = false;
    name("domain", "", 0, &PciDevice::domain).in_text = false;
    add("iotlb_miss_percent", "", Kind::percent, 0, false, missed);
    add("iotlb_huge_percent", "", Kind::percent, 0, false,
        [](const DeviceLoad& row) { return percent_of_lookups(row, DeviceRates::huge); });
    add("dma_bytes_per_map", "", Kind::count, 0, false, mean);
    Table table = builder.finish();
    for (Column& column : table.columns)
        column.in_data = column.name != column.heading;
    return table;
}

Json mask_json(std::optional<MaskMeaning> mask) {
    if (!mask)
        return {};
    return *mask == MaskMeaning::compares  ? "compares"
           : *mask == MaskMeaning::ignores ? "ignores"
                                           : "no_effect";
}

void add_totals(const IommuInterval& interval, LiveTable& live) {
    const auto json = [](std::optional<double> rate) {
        return rate ? Json(Decimal{*rate, 1}) : Json();
    };
    const auto add = [](std::optional<double>& sum, std::optional<double> part) {
        sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
    };
    std::optional<double> all_totals = 0, all_sums = 0, all_invalidations = 0;
    std::vector<Json> objects;
    for (const auto& [name, reading] : interval.counters) {
        const std::optional<double> sum = sum_of_devices(reading), total = reading.total;
        objects.push_back(json_object({{"iommu", name},
                                       {"counters", reading.counters},
                                       {"transactions_per_s", json(total)},
                                       {"sum_of_devices_per_s", json(sum)},
                                       {"invalidations_per_s", json(reading.invalidations)},
                                       {"counters_held_by_others", reading.held},
                                       {"takes_turns_with_others", reading.is_shared},
                                       {"devid_mask", mask_json(reading.mask)}}));
        add(all_totals, total);
        add(all_sums, sum);
        add(all_invalidations, reading.invalidations);
    }
    live.summary.push_back({"iommus", objects});
    const auto text = [](std::optional<double> rate) { return rate ? brief_number(*rate) : "n/a"; };
    if (interval.counters.empty())
        return;
    // The unfiltered figures give their counters to the devices of --device.
    const auto is_shown = [&](std::optional<double> rate) {
        return rate || interval.chosen.empty();
    };
    live.table.caption.push_back(fmt::format(
        "Transactions/s: {}{} in the rows{}",
        is_shown(all_totals) ? text(all_totals) + " unfiltered, " : "", text(all_sums),
        is_shown(all_invalidations) ? "; invalidations/s: " + text(all_invalidations) : ""));
}

JsonMembers more_of(const DeviceLoad& row, const IommuInterval& interval) {
    std::vector<Json> faults;
    faults.reserve(row.dma.fault_list.size());
    for (const DmaActivity::Fault& fault : row.dma.fault_list)
        faults.push_back(json_object({{"address", address_text(fault.address)},
                                      {"access", fault.is_write ? "write" : "read"}}));
    std::vector<std::string> remarks;
    for (const Remark& remark : remarks_on(row, interval))
        remarks.emplace_back(remark.name);
    return {{"requester_id", json_if(row.is_pci, row.device.requester)},
            {"shares_counts_with", row.twins},
            {"first_faults", json_if(interval.has_faults, faults)},
            {"dma_is_partial", row.is_partly_traced},
            {"remarks", remarks}};
}

std::vector<LiveMetric> metrics_of(const IommuInterval& interval) {
    // clang-format off
    std::vector<LiveMetric> metrics = {
        {"perfx_iommu_transactions_per_second", "Transactions in the last interval.", "transactions_per_s"},
        {"perfx_iommu_iotlb_hits_per_second", "IOTLB hits in the last interval.", "iotlb_hits_per_s"},
        {"perfx_iommu_iotlb_misses_per_second", "IOTLB misses in the last interval.", "iotlb_misses_per_s"},
        {"perfx_iommu_iotlb_miss_ratio", "The share of IOTLB lookups that missed in the last interval.", "iotlb_miss_percent", 100},
        {"perfx_iommu_iotlb_huge_ratio", "The share of IOTLB lookups that were of huge mappings in the last interval.", "iotlb_huge_percent", 100},
        {"perfx_iommu_walks_per_second", "Page table walks in the last interval.", "walks_per_s"},
        {"perfx_iommu_remaps_per_second", "Remapped interrupts in the last interval.", "remaps_per_s"},
        {"perfx_iommu_measured_ratio", "The share of the last interval that the device had a counter.", "measured_percent", 100},
        {"perfx_iommu_dma_maps_per_second", "DMA mappings made in the last interval.", "dma_maps_per_s"},
        {"perfx_iommu_dma_maps_total", "DMA mappings made since iommutop started.", "dma_maps"},
        {"perfx_iommu_dma_unmaps_total", "DMA mappings ended since iommutop started.", "dma_unmaps"},
        {"perfx_iommu_dma_mapped_bytes_total", "Bytes mapped since iommutop started.", "dma_bytes"},
        {"perfx_iommu_dma_mean_mapping_bytes", "The mean size of the last interval's mappings.", "dma_bytes_per_map"},
        {"perfx_iommu_device_info", "The names that a device is known as, and the type of its domain.", "", 1, 1, {}, {"known_as", "domain"}},
        {"perfx_iommu_faults_total", "I/O page faults since iommutop started.", "faults"},
        {"perfx_iommu_interval_seconds", "The length of the last interval.", "", 1, interval.seconds},
        {"perfx_iommu_lost_records_total", "Tracepoint records that are in no device's figures.", "", 1, interval.dma.lost},
    };
    for (const auto& [name, reading] : interval.counters) {
        metrics.push_back({"perfx_iommu_unfiltered_transactions_per_second",
                           "All of an IOMMU's transactions in the last interval.", "", 1, reading.total, {"iommu", name}});
        metrics.push_back({"perfx_iommu_invalidations_per_second",
                           "An IOMMU's invalidation commands in the last interval.", "", 1, reading.invalidations, {"iommu", name}});
        metrics.push_back({"perfx_iommu_counters_held_by_others",
                           "The counters that other processes have pinned.", "", 1, reading.held, {"iommu", name}});
    }
    // clang-format on
    return metrics;
}

}  // namespace

LiveTable iommu_table(IommuInterval given) {
    const auto kept = std::make_shared<const IommuInterval>(std::move(given));
    const IommuInterval& interval = *kept;
    const auto rows = std::make_shared<const std::vector<DeviceLoad>>(device_loads(interval));
    LiveTable live;
    live.set_table(table_of(*rows, interval));
    live.usual_order = interval.counters.empty() ? "dma_maps_per_s" : "transactions_per_s";
    std::vector<std::string> sources;
    if (!interval.counters.empty())
        sources.emplace_back("AMD IOMMU counters");
    if (interval.has_maps || interval.has_faults)
        sources.emplace_back("tracepoints");
    live.table.caption = {fmt::format("perfx iommutop: {}, {}; from {}",
                                      counted(rows->size(), "device"),
                                      counted(interval.iommus.size(), "IOMMU"),
                                      sources.empty() ? "sysfs alone" : join_with(sources, "and"))};
    add_totals(interval, live);
    live.summary.push_back({"lost_records", interval.dma.lost});

    for (const DeviceLoad& row : *rows)
        live.identities.push_back(row.device.address);
    live.notes = iommu_notes(*rows, interval);
    live.metrics = metrics_of(interval);
    live.label_columns = {"device", "driver", "iommu"};
    live.is_lower_bound = [rows](const Column& column, size_t row) {
        return (*rows)[row].is_partly_traced && column.name.starts_with("dma_");
    };
    live.details = [rows, kept](size_t row) { return device_details((*rows)[row], *kept); };
    live.more_of_row = [rows, kept](size_t row) { return more_of((*rows)[row], *kept); };
    return live;
}

}  // namespace perfx
