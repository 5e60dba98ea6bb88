// SPDX-License-Identifier: GPL-2.0
#include "output/views/histogram.h"

#include <fmt/format.h>

#include "base/text.h"
#include "table/csv.h"
#include "table/number_text.h"

namespace perfx {
namespace {

std::string amount(double value, bool is_time) {
    return is_time ? brief_time(value) : fmt::format("{:.0f}", value);
}

std::string heading_of(const HandlerRow& row) {
    const SourceKind kind = kind_of(row.source);
    std::string out = fmt::format(
        " {}{}{}: {} calls", kind == SourceKind::irq ? "IRQ " : "", spelling_of(row.source),
        row.name.empty() ? "" : " (" + printable(row.name) + ")", row.calls);
    if (row.claimed_share && (kind == SourceKind::irq || kind == SourceKind::thread))
        out += fmt::format(", {} claimed", row.claimed);
    if (row.waits.count > 0)
        out += fmt::format(
            ", after waiting {} on average and {} at most",
            brief_time(static_cast<double>(row.waits.total) / static_cast<double>(row.waits.count)),
            brief_time(static_cast<double>(row.waits.max)));
    return out + "\n";
}

std::string as_text(const Event& event, const HandlerRow::Figure& figure) {
    const Histogram& histogram = figure.histogram;
    if (histogram.empty() || figure.calls == 0)
        return fmt::format("   {}: single calls were not measured\n", printable(event.name));
    const auto text = [&](std::optional<uint64_t> value) {
        return amount(static_cast<double>(value.value_or(0)), event.is_clock());
    };
    std::string out = fmt::format(
        "   {} per call: mean {}, min {}, p99 {}, p99.9 {}, max {}{}\n", printable(event.name),
        amount(figure.mean().value_or(0), event.is_clock()), text(histogram.min()),
        text(histogram.percentile(0.99)), text(histogram.percentile(0.999)), text(histogram.max()),
        figure.missed > 0
            ? fmt::format(", of the {} calls that were measured", figure.calls - figure.missed)
            : "");
    for (const std::string& line : histogram_lines(histogram, event.is_clock()))
        out += "   " + line + "\n";
    return out;
}

std::string as_json(const HandlerRow& row, const Event& event, const HandlerRow::Figure& figure) {
    const bool has_waits = row.waits.count > 0;
    const Json object =
        json_object({{"histogram", event.name},
                     {"irq", spelling_of(row.source)},
                     {"handler", name_of(row)},
                     {"calls", row.calls},
                     {"claimed", json_if(row.claimed_share.has_value(), row.claimed)},
                     {"max", figure.histogram.max()},
                     {"min", figure.histogram.min()},
                     {"p99", figure.histogram.percentile(0.99)},
                     {"p999", figure.histogram.percentile(0.999)},
                     {"unmeasured-calls", figure.missed},
                     {"waits", row.waits.count},
                     {"wait-ns", json_if(has_waits, row.waits.total)},
                     {"max-wait-ns", json_if(has_waits, row.waits.max)},
                     {"buckets", histogram_json(figure.histogram)}});
    return json_text(object) + "\n";
}

std::string as_csv(const HandlerRow& row, const Event& event, const Histogram& histogram,
                   const std::string& separator) {
    std::string out;
    for (const Histogram::Bar& bar : histogram.doubling_bars()) {
        if (bar.calls > 0)
            CsvWriter(out, separator)
                .encoded("# histogram")
                .text(spelling_of(row.source))
                .text(name_of(row))
                .text(event.name)
                .value(bar.from)
                .value(bar.to)
                .value(bar.calls)
                .end_line();
    }
    return out;
}

}  // namespace

std::vector<std::string> histogram_lines(const Histogram& histogram, bool is_time) {
    constexpr uint64_t longest_bar = 40;
    const std::vector<Histogram::Bar> bars = histogram.doubling_bars();
    uint64_t most = 1;
    for (const Histogram::Bar& bar : bars)
        most = std::max(most, bar.calls);
    std::vector<std::string> lines;
    lines.reserve(bars.size());
    // One slow call must not vanish.
    for (const Histogram::Bar& bar : bars)
        lines.push_back(fmt::format("{:>10} - {:<10} {:>10} {}",
                                    amount(static_cast<double>(bar.from), is_time),
                                    amount(static_cast<double>(bar.to), is_time), bar.calls,
                                    std::string((bar.calls * longest_bar + most - 1) / most, '#')));
    return lines;
}

Json histogram_json(const Histogram& histogram) {
    std::vector<Json> buckets;
    for (const Histogram::Bar& bar : histogram.doubling_bars()) {
        if (bar.calls > 0)
            buckets.push_back(
                json_object({{"from", bar.from}, {"to", bar.to}, {"calls", bar.calls}}));
    }
    return buckets;
}

std::string handler_name(int source, const std::string& name) {
    const std::string fixed = fixed_name_of(source);
    return !name.empty() ? name : !fixed.empty() ? fixed : spelling_of(source);
}

std::string format_histograms(const std::vector<HandlerRow>& rows, const std::vector<Event>& events,
                              const StatFormat& format) {
    const bool is_text = format.kind == StatFormat::Kind::text;
    std::string out;
    for (const HandlerRow& row : rows) {
        out += is_text ? heading_of(row) : "";
        for (const auto& [number, figure] : row.figures) {
            const Event& event = *std::ranges::find(events, number, &Event::row);
            out += is_text ? as_text(event, figure)
                   : format.kind == StatFormat::Kind::json
                       ? as_json(row, event, figure)
                       : as_csv(row, event, figure.histogram, format.separator);
        }
        out += is_text ? "\n" : "";
    }
    return out;
}

}  // namespace perfx
