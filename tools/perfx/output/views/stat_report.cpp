// SPDX-License-Identifier: GPL-2.0
#include "output/views/stat_report.h"

#include <algorithm>
#include <fmt/format.h>

#include "base/ranges.h"
#include "base/text.h"

namespace perfx {

std::string IrqReport::numbers(std::optional<int> irq, std::string_view separator) const {
    if (irq)
        return spelling_of(*irq);
    const std::string ranges =
        selection.all ? "all" : format_ranges(selection.numbers_of(SourceKind::irq));
    const auto pieces = split(ranges, ",");
    std::vector<std::string> all(pieces.begin(), pieces.end());
    for (const int source : selection.numbers) {
        if (kind_of(source) != SourceKind::irq)
            all.push_back(spelling_of(source));
    }
    if (selection.all_threads)
        all.emplace_back("thread:all");
    return fmt::format("{}", fmt::join(all, separator));
}

std::vector<std::string> IrqReport::names(std::optional<int> irq) const {
    if (!irq && (selection.all || selection.all_threads))
        return {"all"};
    std::vector<std::string> all;
    std::set<std::string> seen;
    for (const int source : irq ? std::set{*irq} : selection.numbers) {
        const std::string fixed = fixed_name_of(source);
        const auto found = fixed.empty() ? handlers.find(number_of(source)) : handlers.end();
        for (const std::string& name : found != handlers.end()
                                           ? found->second
                                           : std::vector{fixed.empty() ? "unknown" : fixed}) {
            if (seen.insert(name).second)
                all.push_back(name);
        }
    }
    return all;
}

std::vector<SourceKind> IrqReport::kinds(std::optional<int> irq) const {
    std::vector<SourceKind> all = {SourceKind::irq, SourceKind::softirq, SourceKind::thread,
                                   SourceKind::vector};
    std::erase_if(all, [&](SourceKind kind) {
        return irq && *irq != other_irqs ? kind != kind_of(*irq) : !selection.has(kind);
    });
    return all;
}

std::string IrqReport::scope(std::optional<int> irq) const {
    std::vector<std::string_view> scopes;
    for (const SourceKind kind : kinds(irq))
        scopes.push_back(kind == SourceKind::irq                           ? "hard"
                         : kind == SourceKind::thread && has_whole_threads ? "whole-thread"
                                                                           : name_of(kind));
    return fmt::format("{}", fmt::join(scopes, "+"));
}

std::vector<CallFigure> call_figures(const StatReport& report) {
    if (!report.irq)
        return {};
    const IrqReport& irq = *report.irq;
    std::vector<CallFigure> figures;
    figures.reserve(report.rows.size());
    for (const StatRow& row : report.rows)
        figures.push_back(
            {.event = printable(report.events[row.event].name),
             .irq = irq.numbers(row.irq, "+"),
             .handler = printable(fmt::format("{}", fmt::join(irq.names(row.irq), "+"))),
             .scope = irq.scope(row.irq),
             .cpu = row.place ? std::to_string(*row.place) : "",
             .backend = std::string(name_of(irq.backend)),
             .calls = row.calls,
             .per_call = row.per_call(),
             .error_percent = row.per_call_error,
             .runs = row.runs_with_calls});
    return figures;
}

}  // namespace perfx
