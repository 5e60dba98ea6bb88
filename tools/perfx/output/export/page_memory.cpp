// SPDX-License-Identifier: GPL-2.0
#include "output/export/page_memory.h"

#include <bit>
#include <cmath>
#include <fmt/format.h>

#include "base/percent.h"

namespace perfx {
namespace {

using Row = AccessSummary::Row;

// The least latency of each bucket. They grow by one factor, as far as whole numbers can: buckets
// that were equally wide within each doubling would make a smooth curve look like a saw.
std::vector<uint64_t> bucket_starts() {
    constexpr int in_a_doubling = 4;
    std::vector<uint64_t> starts = {0};
    for (int step = 0; step < 64 * in_a_doubling; step++) {
        const double exact = std::exp2(static_cast<double>(step) / in_a_doubling);
        if (const auto start = static_cast<uint64_t>(std::ceil(exact)); start > starts.back())
            starts.push_back(start);
    }
    return starts;
}

// To three digits.
std::string size_text(uint64_t bytes) {
    constexpr auto units = std::to_array({"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
    const auto unit = static_cast<size_t>(std::bit_width(bytes | 1) - 1) / 10;
    const double size = static_cast<double>(bytes) / static_cast<double>(uint64_t{1} << 10 * unit);
    return fmt::format("{:.{}g} {}", size, size < 999.5 ? 3 : 4, units.at(unit));
}

}  // namespace

Views latency_views(const AccessSummary& summary) {
    const std::vector<uint64_t> starts = bucket_starts();
    const auto bucket_of = [&](uint64_t latency) {
        return static_cast<size_t>(std::ranges::upper_bound(starts, latency) - starts.begin()) - 1;
    };
    std::vector<const Row*> levels;
    std::vector<std::string> without;
    size_t first = SIZE_MAX, last = 0;
    for (const Row& row : summary.rows) {
        if (row.group != "level" || row.latencies.empty())
            continue;
        if (row.latencies.rbegin()->first == 0) {
            without.push_back(fmt::format("{} ({})", row.name, grouped(row.samples, "sample")));
            continue;
        }
        levels.push_back(&row);
        first = std::min(first, bucket_of(row.latencies.begin()->first));
        last = std::max(last, bucket_of(row.latencies.rbegin()->first));
    }
    if (levels.empty())
        return {};
    std::ranges::stable_sort(levels, {}, [](const Row* row) { return row->percentile(50); });

    std::vector<std::vector<uint64_t>> buckets;
    for (size_t bucket = first; bucket <= last; bucket++)
        buckets.push_back(
            {starts[bucket], bucket + 1 < starts.size() ? starts[bucket + 1] - 1 : UINT64_MAX});
    std::vector<Json> histograms;
    histograms.reserve(levels.size());
    for (const Row* row : levels) {
        std::vector<uint64_t> counts(buckets.size());
        for (const auto& [latency, samples] : row->latencies)
            counts[bucket_of(latency) - first] += samples;
        histograms.push_back(json_object({{"name", row->name},
                                          {"samples", row->samples},
                                          {"share", percent_of(row->weight, summary.weight)},
                                          {"p50", row->percentile(50)},
                                          {"p90", row->percentile(90)},
                                          {"p99", row->percentile(99)},
                                          {"counts", counts}}));
    }
    Views views = {
        json_object({{"kind", "histograms"}, {"buckets", buckets}, {"levels", histograms}})};
    if (!without.empty())
        views.push_back(
            note_view(fmt::format("No latency was recorded for: {}.", fmt::join(without, "; "))));
    return views;
}

Views heat_map_views(const HeatMap& map, const Topology& topology) {
    std::vector<Json> rows;
    rows.reserve(map.row_starts.size());
    const auto is_apart = [&](uint64_t address) {
        return map.has_image_apart && address >= HeatMap::image_base;
    };
    const auto label = [&](uint64_t address) {
        return is_apart(address) ? place_in_image(address - HeatMap::image_base)
                                 : fmt::format("{:#x}", address);
    };
    uint64_t next = map.row_starts.at(0);
    for (const uint64_t start : map.row_starts) {
        const uint64_t last = start + (map.row_bytes - 1);
        const auto node = topology.node_of_memory(start);
        const bool has_node =
            node && !topology.has_one_node() && node == topology.node_of_memory(last);
        rows.push_back(json_object(
            {{"first", label(start)},
             {"last", label(last)},
             {"node", has_node ? std::to_string(*node) : ""},
             {"gap", start <= next                       ? ""
                     : is_apart(start) != is_apart(next) ? "kernel"
                                                         : "+" + size_text(start - next)}}));
        next = last + 1;
    }
    std::vector<uint64_t> cells;
    for (const HeatMap::Cell& cell : map.cells)
        cells.insert(cells.end(), {cell.row, cell.column, cell.samples, cell.weight});
    Views views = {json_object({{"kind", "heat_map"},
                                {"rows", rows},
                                {"row_size", size_text(map.row_bytes)},
                                {"start", static_cast<double>(map.start_time) / 1e9},
                                {"step", static_cast<double>(map.column_time) / 1e9},
                                {"columns", map.column_count},
                                {"cells", cells}})};
    if (map.has_image_apart)
        views.push_back(
            note_view("The kernel's own code and variables come last, so as not to tell "
                      "where it was loaded. --show-private puts them in their place."));
    if (map.unresolved_samples > 0)
        views.push_back(
            note_view(fmt::format("Not on the map: {} whose physical address is unresolved.",
                                  grouped(map.unresolved_samples, "sample"))));
    return views;
}

}  // namespace perfx
