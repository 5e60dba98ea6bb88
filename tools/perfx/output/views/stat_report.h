// SPDX-License-Identifier: GPL-2.0
// What `stat` has to show for one run or interval.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "live/irq/handler_choice.h"
#include "live/stat/call_changes.h"
#include "live/stat/stat_rows.h"

namespace perfx {

// What counting inside handlers adds to a report.
struct IrqReport : HandlerChoice {
    // Those of the selected IRQs that do some of their work in a thread.
    std::set<int> threaded = {};
    uint64_t lost_records = 0;
    // By /proc/stat, on all the CPUs that were watched.
    uint64_t steal_time = 0;

    // Of one IRQ, or without one of the whole selection.
    std::string numbers(std::optional<int> irq, std::string_view separator) const;
    std::vector<std::string> names(std::optional<int> irq) const;
    std::vector<SourceKind> kinds(std::optional<int> irq) const;
    // As in "hard" or "hard+softirq".
    std::string scope(std::optional<int> irq) const;
};

struct StatReport {
    std::vector<Event> events;
    std::vector<StatRow> rows;
    Places places;
    std::optional<IrqReport> irq;
    // As in "'system wide'" or "process id '1'".
    std::string subject;
    // Several runs were asked for, even if only one came about.
    bool repeated = false;
    size_t runs = 1;
    // Seconds from the start to the end of this interval, if it is one.
    std::optional<double> interval_end;
    Mean elapsed_seconds;
    // With --table, that of each run.
    std::vector<double> seconds_of_runs;
    std::optional<double> user_seconds;
    std::optional<double> system_seconds;
    // With --baseline, it has a change for each of `rows`.
    std::optional<CallChanges> changes;

    bool has_cgroups() const {
        return std::ranges::any_of(events,
                                   [](const Event& event) { return !event.cgroup.empty(); });
    }
};

// The rows as a baseline would have them. A report without IRQs has none.
std::vector<CallFigure> call_figures(const StatReport& report);

struct StatFormat {
    enum class Kind { text, csv, json };
    Kind kind = Kind::text;
    std::string separator;
    // Goes between the thousands in text, if the locale has one.
    std::string thousands;
};

}  // namespace perfx
