// SPDX-License-Identifier: GPL-2.0
#include "output/views/access_time_notes.h"

#include <fmt/core.h>

#include "base/percent.h"

namespace perfx {

void add_access_time(const AccessTime& time, Document& document) {
    const uint64_t all = time.all().period, at_accesses = time.at_accesses().period;
    const auto share_of_accesses = [&](Finding first, Finding last) {
        return percent_of(time.between(first, last).period, at_accesses);
    };
    std::string note = fmt::format("Time at accesses: {:.2f}%", percent_of(at_accesses, all));
    if (at_accesses > 0)
        note += fmt::format(
            "; their addresses are {:.2f}% exact, {:.2f}% inferred and {:.2f}% unresolved",
            share_of_accesses(Finding::exact, Finding::exact),
            share_of_accesses(Finding::inferred_next, Finding::inferred_path),
            share_of_accesses(Finding::overwritten, Finding::vector));
    document.notes.push_back(note + ".");

    std::string causes;
    const auto period_of = [&](Finding finding) { return time.between(finding, finding).period; };
    for (const auto& [period, cause] :
         {std::pair(period_of(Finding::several_paths), "where several paths meet"),
          std::pair(time.in_unreadable_kernel,
                    "in the kernel, whose code takes /proc/kcore to read"),
          std::pair(period_of(Finding::unreadable_code) - time.in_unreadable_kernel,
                    "in user code that could not be read"),
          std::pair(period_of(Finding::not_examined), "not examined")}) {
        if (period > 0)
            causes += fmt::format("{}{:.2f}% {}", causes.empty() ? "" : ", ",
                                  percent_of(period, all), cause);
    }
    if (!causes.empty())
        document.notes.push_back(fmt::format("Time that may be at accesses too: {}.", causes));

    std::vector<Json> findings;
    for (size_t i = 0; i < time.parts.size(); i++) {
        if (const AccessTime::Part& part = time.parts[i]; part.samples > 0)
            findings.push_back(json_object({{"certainty", name_of(static_cast<Finding>(i))},
                                            {"samples", part.samples},
                                            {"period", part.period}}));
    }
    document.summaries.push_back(
        {"access_time", json_object({{"period", all},
                                     {"period_at_accesses", at_accesses},
                                     {"share", percent_of(at_accesses, all)},
                                     {"findings", std::move(findings)}})});
}

}  // namespace perfx
