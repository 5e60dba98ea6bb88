// SPDX-License-Identifier: GPL-2.0
// What `irqtop` shows of one interval.
#pragma once

#include "live/irq/diagnosis.h"
#include "model/cost.h"
#include "screen/live_table.h"

namespace perfx {

struct IrqInterval {
    double seconds = 1;
    size_t cpu_count = 1;
    std::string method;
    // The columns are in the order for reading, and not in that of CSV.
    bool is_for_people = true;
    // The first is the clock. There is one for each Event::row that can be counted.
    std::vector<Event> events;
    std::vector<HandlerRow> rows;
    uint64_t lost_records = 0;
    // By /proc/stat, on all the CPUs.
    uint64_t steal_time = 0;
    // With --slower-than and --by-task.
    uint64_t slower_than = 0;
    CallNews calls;
    // For CallWriter.
    std::vector<Event> all_events;
    uint64_t boot_time = 0;
    // irqtop's own, in this interval.
    std::optional<CostTotals> cost;

    // One for each row.
    std::vector<HandlerDiagnosis> diagnoses;
    // Each CPU's NUMA node.
    std::map<int, int> nodes;
    // It is asked only for a row that is opened.
    std::function<std::string(int irq)> affinity;
    std::vector<std::string> notes;
};

// A row for each handler.
LiveTable irq_table(IrqInterval given);
// The same interval with a row for each task and each handler that took some of its time.
LiveTable irq_task_table(IrqInterval given);

}  // namespace perfx
