// SPDX-License-Identifier: GPL-2.0
#include "output/export/open_metrics.h"

#include <fmt/format.h>

namespace perfx {
namespace {

// A value is quoted as in JSON, once nothing in it is a control character.
void append_label(std::string& labels, std::string_view name, std::string_view value) {
    if (!value.empty())
        labels += fmt::format("{}{}={}", labels.empty() ? "" : ",", name, json_text(value));
}

// Two handlers of a line can have one name, and a series must not come twice.
std::vector<std::string> labels_of_rows(const LiveTable& live) {
    std::vector<std::string> all(live.table.row_count);
    std::map<std::string, int> seen;
    for (size_t row = 0; row < all.size(); row++) {
        for (const std::string& name : live.label_columns)
            append_label(all[row], name, live.rows.cell(*live.table.column_named(name), row).text);
        if (const int count = ++seen[all[row]]; count > 1)
            append_label(all[row], "namesake", std::to_string(count));
    }
    return all;
}

}  // namespace

std::string OpenMetrics::add(const LiveTable& live, const std::vector<size_t>& rows) {
    const std::vector<std::string> labels = labels_of_rows(live);
    std::map<std::string, std::map<std::string, double>> gauges;
    std::map<std::string, std::string_view> helps;
    for (const LiveMetric& metric : live.metrics) {
        helps[metric.name] = metric.help;
        auto& series = (metric.is_total() ? totals_ : gauges)[metric.name];
        const auto take = [&](std::string own_labels, std::optional<double> value) {
            append_label(own_labels, metric.label.first, metric.label.second);
            if (value)
                series[own_labels] += *value / metric.per_unit;
        };
        if (!metric.info_columns.empty()) {
            for (const size_t row : rows) {
                std::string own_labels = labels[row];
                for (const std::string& column : metric.info_columns)
                    append_label(own_labels, column,
                                 live.rows.cell(*live.table.column_named(column), row).text);
                take(own_labels, metric.value);
            }
            continue;
        }
        if (metric.column.empty()) {
            take("", metric.value);
            continue;
        }
        const Column& column = *live.table.column_named(metric.column);
        for (const size_t row : rows)
            take(labels[row], as_double(live.rows.number(column, row)));
    }

    std::string out;
    for (const auto& [name, help] : helps) {
        const bool is_total = totals_.contains(name);
        const auto& series = (is_total ? totals_ : gauges)[name];
        if (series.empty())
            continue;
        out += fmt::format("# HELP {} {}\n", name, help);
        // The two formats name a counter differently on this line, and both do without it.
        if (!is_total)
            out += fmt::format("# TYPE {} gauge\n", name);
        for (const auto& [own_labels, value] : series)
            out += fmt::format("{}{} {:.15g}\n", name,
                               own_labels.empty() ? "" : "{" + own_labels + "}", value);
    }
    return out + "# EOF\n";
}

}  // namespace perfx
