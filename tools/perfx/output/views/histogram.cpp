// SPDX-License-Identifier: GPL-2.0
#include "output/views/histogram.h"

#include <fmt/format.h>

#include "base/text.h"
#include "table/csv.h"
#include "table/number_text.h"

namespace perfx {
namespace {

uint64_t end_of(size_t bucket, const Histogram& histogram) {
    return bucket + 1 < Histogram::size ? Histogram::start_of(bucket + 1) - 1 : histogram.max;
}

bool has_calls(const Histogram& histogram) {
    return std::ranges::any_of(histogram.buckets, [](uint64_t calls) { return calls > 0; });
}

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
    if (!has_calls(figure.histogram) || figure.calls == 0)
        return fmt::format("   {}: single calls were not measured\n", printable(event.name));
    const bool is_time = event.is_clock();
    std::string out =
        fmt::format("   {} per call: mean {}, p99 about {}, max {}\n", printable(event.name),
                    amount(figure.total.value_or(0) / static_cast<double>(figure.calls), is_time),
                    amount(figure.percentile(0.99).value_or(0), is_time),
                    amount(static_cast<double>(figure.histogram.max), is_time));
    for (const std::string& line : histogram_lines(figure.histogram, is_time))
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
                     {"max", json_if(has_calls(figure.histogram), figure.histogram.max)},
                     {"waits", row.waits.count},
                     {"wait-ns", json_if(has_waits, row.waits.total)},
                     {"max-wait-ns", json_if(has_waits, row.waits.max)},
                     {"buckets", histogram_json(figure.histogram)}});
    return json_text(object) + "\n";
}

std::string as_csv(const HandlerRow& row, const Event& event, const Histogram& histogram,
                   const std::string& separator) {
    std::string out;
    for (size_t i = 0; i < Histogram::size; i++) {
        if (histogram.buckets[i] > 0)
            CsvWriter(out, separator)
                .encoded("# histogram")
                .text(spelling_of(row.source))
                .text(name_of(row))
                .text(event.name)
                .value(Histogram::start_of(i))
                .value(end_of(i, histogram))
                .value(histogram.buckets[i])
                .end_line();
    }
    return out;
}

}  // namespace

std::vector<std::string> histogram_lines(const Histogram& histogram, bool is_time) {
    constexpr uint64_t longest_bar = 40;
    const uint64_t most = std::ranges::max(histogram.buckets);
    std::vector<std::string> lines;
    size_t wanted = 0;
    for (size_t i = 0; i < Histogram::size; i++) {
        const uint64_t calls = histogram.buckets[i];
        if (calls == 0 && lines.empty())
            continue;
        // One slow call must not vanish.
        lines.push_back(fmt::format("{:>10} - {:<10} {:>10} {}",
                                    amount(static_cast<double>(Histogram::start_of(i)), is_time),
                                    amount(static_cast<double>(end_of(i, histogram)), is_time),
                                    calls,
                                    std::string((calls * longest_bar + most - 1) / most, '#')));
        wanted = calls > 0 ? lines.size() : wanted;
    }
    lines.resize(wanted);
    return lines;
}

Json histogram_json(const Histogram& histogram) {
    std::vector<Json> buckets;
    for (size_t i = 0; i < Histogram::size; i++) {
        if (histogram.buckets[i] > 0)
            buckets.push_back(json_object({{"from", Histogram::start_of(i)},
                                           {"to", end_of(i, histogram)},
                                           {"calls", histogram.buckets[i]}}));
    }
    return buckets;
}

std::string name_of(const HandlerRow& row) {
    const std::string fixed = fixed_name_of(row.source);
    return !row.name.empty() ? row.name : !fixed.empty() ? fixed : spelling_of(row.source);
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
