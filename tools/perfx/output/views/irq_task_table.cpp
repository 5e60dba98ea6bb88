// SPDX-License-Identifier: GPL-2.0
// `irqtop --by-task`: who lost how much time to which interrupts.
#include <fmt/format.h>

#include "output/views/histogram.h"
#include "output/views/irq_table.h"
#include "output/views/slow_calls.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

Table table_of_tasks(const std::vector<TaskLoss>& losses, double seconds) {
    TableBuilder<TaskLoss> builder("tasks", losses);
    const auto text = [&](const char* id, const char* heading, int importance,
                          const std::function<std::string(const HandlerCall&)>& of) {
        builder
            .cells(id, heading,
                   [&](const TaskLoss& loss) {
                       return Cell{of(loss.longest), Value(of(loss.longest))};
                   })
            .importance = importance;
    };
    const auto id = [&](const char* name, const char* heading, int importance,
                        const std::function<int(const HandlerCall&)>& of) {
        builder
            .cells(name, heading,
                   [&](const TaskLoss& loss) {
                       const int number = of(loss.longest);
                       return number < 0 ? Cell{"", {}}
                                         : Cell{std::to_string(number), int64_t{number}};
                   })
            .importance = importance;
    };
    const auto add = [&](const char* name, const std::string& heading, Column::Kind kind,
                         int importance, const std::function<Number(const TaskLoss&)>& of) {
        Column& column = builder.numbers(name, heading, kind, of);
        column.importance = importance;
        column.in_text = !heading.empty();
    };

    text("comm", "TASK", 9, [](const HandlerCall& call) { return call.comm; });
    id("pid", "PID", 5, [](const HandlerCall& call) { return call.pid; });
    id("tid", "TID", 8, [](const HandlerCall& call) { return call.tid; });
    text("name", "NAME", 9,
         [](const HandlerCall& call) { return handler_name(call.source, call.name); });
    text("kind", "KIND", 7,
         [](const HandlerCall& call) { return std::string(name_of(kind_of(call.source))); });
    id("irq", "IRQ", 4, [](const HandlerCall& call) {
        return HandlerRow{.source = call.source}.has_irq() ? number_of(call.source) : -1;
    });
    add("calls", "", Column::Kind::count, 0, [](const TaskLoss& loss) { return loss.calls; });
    add("calls_per_s", "CALLS/s", Column::Kind::count, 6,
        [&](const TaskLoss& loss) { return static_cast<double>(loss.calls) / seconds; });
    add("time_ns", "LOST", Column::Kind::duration, 9,
        [](const TaskLoss& loss) { return loss.time; });
    add("cpu_percent", "CPU", Column::Kind::percent, 8,
        [&](const TaskLoss& loss) { return static_cast<double>(loss.time) / seconds / 1e7; });
    add("max_ns", "MAX", Column::Kind::duration, 7,
        [](const TaskLoss& loss) { return loss.longest.duration; });
    return builder.finish();
}

}  // namespace

LiveTable irq_task_table(IrqInterval given) {
    const auto losses = std::make_shared<const std::vector<TaskLoss>>(std::move(given.calls.tasks));
    const CallWriter writer(given.all_events, given.boot_time);
    Table table = table_of_tasks(*losses, given.seconds);

    // The caption, the notes, the log and the summary are those of the other view.
    LiveTable live = irq_table(std::move(given));
    table.caption = live.table.caption;
    live.set_table(std::move(table));
    live.usual_order = "time_ns";
    live.identities.clear();
    for (const TaskLoss& loss : *losses)
        live.identities.push_back(fmt::format("{} ({}), to {} {}", loss.longest.comm,
                                              loss.longest.tid, spelling_of(loss.longest.source),
                                              loss.longest.name));
    live.is_lower_bound = nullptr;
    live.details = [losses, writer](size_t row) {
        return std::vector<std::string>{"The longest call of this interval:",
                                        "  " + writer.line((*losses)[row].longest, false)};
    };
    live.more_of_row = nullptr;
    return live;
}

}  // namespace perfx
