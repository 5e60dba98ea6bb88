// SPDX-License-Identifier: GPL-2.0
// The report for people, in perf's columns.
#include "output/perf_text/stat_text.h"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>
#include <span>

#include "base/ranges.h"
#include "base/text.h"
#include "output/perf_text/stat_changes.h"
#include "table/number_text.h"

namespace perfx {
namespace {

constexpr size_t count_width = 18;
constexpr size_t name_width = 32;
constexpr size_t least_cgroup_width = 16;
constexpr size_t metric_width = 38;
constexpr size_t names_shown = 4;

// As in "IRQ 14 (irqgen)".
std::string describe_irqs(const IrqReport& report, std::optional<int> irq) {
    if (irq == other_irqs)
        return "other IRQs, for which the kernel's table had no room";
    if (report.kinds(irq) != std::vector{SourceKind::irq})
        return printable(
            irq && kind_of(*irq) == SourceKind::thread
                ? fmt::format("{} ({})", spelling_of(*irq), fmt::join(report.names(irq), ", "))
                : report.numbers(irq, ", "));
    if (!irq && report.selection.all)
        return "all IRQs";
    auto names = report.names(irq);
    if (const size_t total = names.size(); total > names_shown + 1) {
        names.resize(names_shown);
        names.push_back(fmt::format("and {} more", total - names_shown));
    }
    return printable(fmt::format("IRQ{} {} ({})",
                                 irq || report.selection.numbers.size() == 1 ? "" : "s",
                                 report.numbers(irq, ","), fmt::join(names, ", ")));
}

std::string describe_method(const IrqReport& report) {
    const IrqSelection& selection = report.selection;
    std::string scope = selection.has(SourceKind::softirq) || selection.has(SourceKind::thread)
                            ? "Each source is counted without what interrupts it."
                            : "Hard handler only: softirqs and threaded handlers are not counted.";
    if (selection.has(SourceKind::thread) && report.has_whole_threads)
        scope += "\nBut a thread is counted whole, and its calls are the times that it ran.";
    if (!report.threaded.empty())
        scope += fmt::format("\nThreaded here: IRQ {}. To count a thread, add -I thread:{}.",
                             format_ranges(report.threaded), *report.threaded.begin());
    if (report.steal_time > 0)
        scope += fmt::format("\nSteal time: the hypervisor stopped the CPUs for {} in all.",
                             brief_time(static_cast<double>(report.steal_time)));
    switch (report.backend) {
    case IrqBackend::kernel:
        return scope + "\nMethod: kernel (IRQ-bound events).";
    case IrqBackend::bpf:
        return scope + "\nMethod: bpf (programs on the handlers' tracepoints).";
    default:
        return fmt::format("{}\nMethod: tracepoint, {} records lost.", scope, report.lost_records);
    }
}

std::string each_line(std::string_view prefix, std::string_view text) {
    std::string out;
    for (const std::string_view line : split(text, "\n"))
        out += fmt::format("{}{}\n", prefix, line);
    return out;
}

class TextWriter {
public:
    TextWriter(const StatReport& report, std::string_view thousands)
        : report_(report), thousands_(thousands) {
        for (const Event& event : report.events) {
            unit_width_ = std::max(unit_width_, event.unit.size());
            if (!event.cgroup.empty())
                cgroup_width_ = std::max({cgroup_width_, least_cgroup_width, event.cgroup.size()});
        }
    }

    std::string interval_heading() const {
        std::string out;
        if (report_.irq)
            out = each_line("# ", fmt::format("{}\n{}", describe_irqs(*report_.irq, {}),
                                              describe_method(*report_.irq)));
        const bool has_places = !report_.rows.empty() && report_.rows[0].place;
        return out + fmt::format("#{:>15}{} {:>{}} {:>{}} events\n", "time",
                                 has_places ? " " + place_text(report_.places.noun(), "cpus") : "",
                                 "counts", count_width, "unit", unit_width_);
    }

    std::string heading() const {
        return fmt::format("\n Performance counter stats for {}{}{}:\n\n",
                           report_.irq ? describe_irqs(*report_.irq, {}) + ", " : "",
                           printable(report_.subject),
                           report_.runs > 1 ? fmt::format(" ({} runs)", report_.runs) : "");
    }

    std::string rows() const {
        std::set<int> quiet;
        for (const StatRow& row : report_.rows) {
            if (row.irq)
                quiet.insert(*row.irq);
        }
        for (const StatRow& row : report_.rows) {
            if (row.irq && row.calls > 0)
                quiet.erase(*row.irq);
        }
        std::vector<StatRow> rows = report_.rows;
        std::erase_if(rows,
                      [&](const StatRow& row) { return row.irq && quiet.contains(*row.irq); });

        std::string out;
        for (auto first = rows.begin(); first != rows.end();) {
            const auto last =
                std::find_if(first, rows.end(), [&](const auto& r) { return r.irq != first->irq; });
            if (first->irq)
                out +=
                    fmt::format(fmt::runtime(report_.interval_end ? "# {1}\n" : "{0} {1}:\n"),
                                out.empty() ? "" : "\n", describe_irqs(*report_.irq, first->irq));
            if (report_.irq)
                out += calls({first, last});
            for (; first != last; ++first)
                out += row(*first);
        }
        if (report_.interval_end || !report_.irq)
            return out;
        if (out.empty())
            return " No interrupts.\n";
        return quiet.empty()
                   ? out
                   : fmt::format("{}\n No interrupts on {}{}.\n", out,
                                 kind_of(*quiet.begin()) == SourceKind::irq ? "IRQ " : "",
                                 IrqReport{{.selection = {.numbers = quiet}}}.numbers({}, ","));
    }

    std::string footer() const {
        const Mean& elapsed = report_.elapsed_seconds;
        std::string out = report_.rows.empty() && !report_.irq ? "" : "\n";
        if (report_.runs > 1) {
            // Two more digits than the error allows, as in perf.
            const double error = elapsed.standard_error();
            const int decimals =
                error > 0 ? std::max(static_cast<int>(std::ceil(-std::log10(error))), 0) + 2 : 9;
            out += table_of_runs(decimals);
            out +=
                fmt::format(" {:17.{}f} +- {:.{}f} seconds time elapsed{}\n", elapsed.value(),
                            decimals, error, decimals, histogram(elapsed.relative_error_percent()));
        } else {
            out += fmt::format(" {:17.9f} seconds time elapsed\n", elapsed.value());
        }
        if (report_.user_seconds && report_.system_seconds)
            out += fmt::format("\n {:17.9f} seconds user\n {:17.9f} seconds sys\n\n",
                               *report_.user_seconds, *report_.system_seconds);
        if (report_.irq)
            out += "\n" + each_line(" ", describe_method(*report_.irq));
        return out + "\n";
    }

private:
    // Each further # is 5% between the run and the mean.
    std::string table_of_runs(int decimals) const {
        if (report_.seconds_of_runs.empty())
            return "";
        const double mean = report_.elapsed_seconds.value();
        const std::string indent(fmt::format(" {:17.{}f}", mean, decimals).find_first_not_of(' '),
                                 ' ');
        std::string out = indent + "# Table of individual measurements:\n";
        for (const double run : report_.seconds_of_runs) {
            const double steps = std::min(20 * std::abs(run - mean) / run, 100.0);
            out += fmt::format(" {:17.{}f} ({:+.{}f}) {}\n", run, decimals, run - mean, decimals,
                               std::string(1 + static_cast<size_t>(steps), '#'));
        }
        return out + "\n" + indent + "# Final result:\n";
    }

    std::string place_text(std::string_view label, std::string_view cpus) const {
        using enum Places::Kind;
        const Places::Kind kind = report_.places.kind();
        const size_t width = kind == core ? 18 : kind == die ? 12 : 6;
        if (kind == thread)
            return fmt::format("{:>24}", printable(label));
        return kind == cpu ? fmt::format("{:<6}", label)
                           : fmt::format("{:<{}} {:>4}", label, width, cpus);
    }

    std::string unit_of(const StatRow& row) const {
        const auto kinds = report_.irq ? report_.irq->kinds(row.irq) : std::vector<SourceKind>();
        return std::ranges::count(kinds, SourceKind::softirq) +
                           std::ranges::count(kinds, SourceKind::thread) >
                       0
                   ? "call"
                   : "interrupt";
    }

    // A line of interrupts for each CPU among the rows.
    std::string calls(std::span<const StatRow> rows) const {
        std::map<std::optional<int>, double> by_cpu;
        std::map<std::tuple<std::optional<int>, std::string>, double> by_pmu;
        for (const StatRow& row : rows) {
            // On a hybrid machine, a hardware event sees only its own cores' share.
            double& most = by_pmu[{row.place, report_.events[row.event].hardware}];
            most = std::max(most, row.calls);
        }
        for (const auto& [key, count] : by_pmu) {
            const auto& [cpu, pmu] = key;
            if (pmu.empty() || !by_pmu.contains({cpu, ""}))
                by_cpu[cpu] += count;
        }
        std::string out;
        for (const auto& [cpu, count] : by_cpu)
            out += line(cpu, fmt::format("{:.0f}", count), "", unit_of(rows[0]) + "s", "");
        return out;
    }

    std::string row(const StatRow& row) const {
        const Event& event = report_.events[row.event];
        std::string remark;
        if (report_.irq && row.state == StatRow::State::counted && row.calls > 0)
            remark = fmt::format(
                "{:>10} {}per {}",
                with_thousands(fmt::format("{:.1f}", row.value / row.calls), thousands_),
                event.is_clock() ? "ns " : "", unit_of(row));
        if (const auto& metric = row.metric; metric && report_.irq) {
            if (!remark.empty() && !metric->unit.ends_with("/sec"))
                remark += fmt::format(", {:.{}f}{} {}", metric->value, metric->decimals,
                                      metric->percent ? "%" : "", metric->unit);
        } else if (metric) {
            const char* after = metric->percent ? "%" : metric->decimals == 2 ? " " : "";
            remark = fmt::format("{:>8} {}",
                                 fmt::format("{:.{}f}{}", metric->value, metric->decimals, after),
                                 metric->unit);
        }

        std::string tail =
            fmt::format("{:<{}}", remark.empty() ? "" : " # " + remark, metric_width);
        tail += histogram(report_.irq ? row.per_call_error : row.standard_error);
        if (row.share != 1)
            tail += fmt::format("  ({:.2f}%)", 100 * row.share);
        if (cgroup_width_ > 0)
            tail.insert(0, fmt::format(" {:<{}}", printable(event.cgroup), cgroup_width_));
        return line(row.place, format_count(report_, row), event.unit, event.name, tail) +
               (report_.irq ? taken_out(row) : "");
    }

    // A second line, for what the count per call does not include.
    std::string taken_out(const StatRow& row) const {
        if (!row.per_call() || row.fixed == 0 || (report_.interval_end && !row.is_too_short()))
            return "";
        std::string remark = fmt::format(
            " # {:>10} +- {:.1f} {}more for the measuring",
            with_thousands(fmt::format("{:.1f}", row.fixed / row.calls), thousands_),
            row.fixed_error / row.calls, report_.events[row.event].is_clock() ? "ns " : "");
        if (row.stolen > 0)
            remark += fmt::format(", {:.1f} stolen", row.stolen / row.calls);
        if (row.is_too_short())
            remark += "; too short to tell from that";
        return line(row.place, "", "", "", remark);
    }

    std::string line(std::optional<int> place, const std::string& count, std::string_view unit,
                     std::string_view name, std::string_view tail) const {
        std::string out;
        if (report_.interval_end)
            out += fmt::format("{:16.9f} ", *report_.interval_end);
        if (place)
            out += place_text(report_.places.label(*place),
                              std::to_string(report_.places.cpu_count(*place))) +
                   " ";
        out += fmt::format("{:>{}} {:<{}} {:<{}}{}", with_thousands(count, thousands_), count_width,
                           printable(unit), unit_width_, printable(name), name_width, tail);
        out.erase(out.find_last_not_of(' ') + 1);
        return out + "\n";
    }

    static std::string histogram(double percent) {
        return percent > 0 ? fmt::format("  ( +-{:6.2f}% )", percent) : "";
    }

    const StatReport& report_;
    std::string_view thousands_;
    size_t unit_width_ = 4;
    size_t cgroup_width_ = 0;
};

}  // namespace

std::string with_thousands(std::string number, std::string_view separator) {
    size_t at = std::min(number.find_first_not_of("0123456789"), number.size());
    for (; at > 3; at -= 3)
        number.insert(at - 3, separator);
    return number;
}

std::string format_text(const StatReport& report, std::string_view thousands, bool heading) {
    const TextWriter writer(report, thousands);
    if (report.interval_end)
        return (heading ? writer.interval_heading() : "") + writer.rows();
    return writer.heading() + writer.rows() + writer.footer() + format_changes(report, thousands);
}

}  // namespace perfx
