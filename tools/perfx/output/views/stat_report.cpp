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

}  // namespace perfx
