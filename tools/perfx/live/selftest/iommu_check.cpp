// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/iommu_check.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>
#include <map>

#include "live/selftest/parsed_json.h"

namespace perfx {
namespace {

// In transactions a second.
struct IommuRates {
    double total;
    double rows;
};

constexpr size_t iommu_intervals = 8, least_iommu_intervals = 5;

// Throws CannotCheck if the traffic proves nothing.
CheckedFigure judge_iommu(const std::string& name, const std::vector<IommuRates>& intervals) {
    // Some requesters have no row: the IOAPIC, and aliases that sysfs does not show.
    constexpr double least_rate = 1000, tolerance = 0.1, widest_tolerance = 0.4;
    // This is Student's t for 99% and the fewest intervals.
    constexpr double standard_errors = 4.6;
    if (intervals.size() < least_iommu_intervals)
        throw CannotCheck("too few intervals had both a total and a turn for each device");

    const auto count = static_cast<double>(intervals.size());
    double total = 0, rows = 0, squares = 0;
    for (const IommuRates& interval : intervals) {
        total += interval.total / count;
        rows += interval.rows / count;
    }
    if (std::max(total, rows) < least_rate)
        throw CannotCheck("there was next to no DMA", "run it again under disk or network load");
    for (const IommuRates& interval : intervals)
        squares += std::pow(interval.rows - interval.total - (rows - total), 2);

    const double slack =
        tolerance * total + standard_errors * std::sqrt(squares / (count - 1) / count);
    CheckedFigure figure{fmt::format("transactions a second in {}'s rows", name), std::round(rows),
                         std::max(std::round(total - slack), 0.0), std::round(total + slack)};
    if (figure.holds() && slack > widest_tolerance * total)
        throw CannotCheck("the DMA came in bursts, which devices that take turns cannot follow",
                          "run it again under a steady disk or network load");
    return figure;
}

}  // namespace

CheckedFigures judge_iommus(std::string_view iommutop_json) {
    std::map<std::string, std::vector<IommuRates>> by_iommu;
    for (const ParsedJson& interval : ParsedJson::parse_lines(iommutop_json)) {
        // The last one ends with the workload.
        if (interval["interval"].number().value_or(0) < 0.5)
            continue;
        for (const ParsedJson& iommu : interval["iommus"].items()) {
            std::vector<IommuRates>& rates = by_iommu[iommu["iommu"].text()];
            const auto total = iommu["transactions_per_s"].number();
            if (const auto rows = iommu["sum_of_devices_per_s"].number(); total && rows)
                rates.push_back({*total, *rows});
        }
    }
    if (by_iommu.empty())
        throw Error("iommutop read no counters");

    CheckedFigures figures;
    std::optional<CannotCheck> obstacle;
    for (const auto& [name, intervals] : by_iommu) {
        try {
            figures.push_back(judge_iommu(name, intervals));
        } catch (const CannotCheck& error) {
            obstacle = error;
        }
    }
    if (figures.empty() && obstacle)
        throw CannotCheck(*obstacle);
    return figures;
}

std::vector<Check> check_iommus(TestMachine& machine) {
    return {attempt({"iommu-rows", "The IOMMU's rows against its total"}, [&] {
        machine.require("iommu-counters");
        return judge_iommus(machine.commands
                                .run({"iommutop", "--format", "json", "-d", "1"},
                                     {"dma", std::to_string(iommu_intervals)})
                                .out);
    })};
}

}  // namespace perfx
