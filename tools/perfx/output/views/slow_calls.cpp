// SPDX-License-Identifier: GPL-2.0
#include "output/views/slow_calls.h"

#include <fmt/chrono.h>

#include "base/text.h"
#include "model/irq_sources.h"
#include "output/views/histogram.h"
#include "table/number_text.h"

namespace perfx {
namespace {

bool belongs_to_an_irq(int source) {
    return source != other_irqs &&
           (kind_of(source) == SourceKind::irq || kind_of(source) == SourceKind::thread);
}

Decimal in_seconds(uint64_t nanoseconds) {
    const uint64_t microseconds = nanoseconds / 1000;
    return {static_cast<double>(microseconds) / 1e6, 6};
}

}  // namespace

std::string CallWriter::line(const HandlerCall& call, bool with_source) const {
    const uint64_t time = boot_time_ + call.start;
    std::string out = fmt::format("{:%H:%M:%S}.{:06}  CPU {:<3} {:>6}",
                                  fmt::localtime(static_cast<std::time_t>(time / 1'000'000'000)),
                                  time / 1000 % 1'000'000, call.cpu,
                                  brief_time(static_cast<double>(call.duration)));
    if (with_source)
        out +=
            fmt::format(fmt::runtime(belongs_to_an_irq(call.source) ? "  {} {} ({})" : "  {0} {2}"),
                        name_of(kind_of(call.source)), number_of(call.source),
                        printable(handler_name(call.source, call.name)));
    out += call.tid == 0 && call.comm.starts_with("swapper")
               ? "  while idle"
               : fmt::format("  in {} ({})", printable(call.comm), call.tid);
    for (const auto& [event, count] : call.counts) {
        if (!events_.at(event).is_clock())
            out += fmt::format(", {} {}", count, printable(events_[event].name));
    }
    if (call.stolen.value_or(0) > 0)
        out += fmt::format("; {} of it stolen by the hypervisor",
                           brief_time(static_cast<double>(call.stolen.value_or(0))));
    return out;
}

Json CallWriter::json(const HandlerCall& call) const {
    JsonMembers counts;
    for (const auto& [event, count] : call.counts) {
        const std::string& name = events_.at(event).name;
        if (event != 0 && std::ranges::count(counts, name, &JsonMember::name) == 0)
            counts.push_back({name, count});
    }
    return json_object({{"name", handler_name(call.source, call.name)},
                        {"kind", name_of(kind_of(call.source))},
                        {"irq", json_if(belongs_to_an_irq(call.source), number_of(call.source))},
                        {"cpu", call.cpu},
                        {"time", in_seconds(boot_time_ + call.start)},
                        {"monotonic_time", in_seconds(call.start)},
                        {"duration_ns", call.duration},
                        {"stolen_ns", call.stolen},
                        {"pid", call.pid},
                        {"tid", call.tid},
                        {"comm", call.comm},
                        {"counts", json_object(std::move(counts))}});
}

Json CallWriter::json(const std::vector<HandlerCall>& calls) const {
    std::vector<Json> items;
    items.reserve(calls.size());
    for (const HandlerCall& call : calls)
        items.push_back(json(call));
    return items;
}

}  // namespace perfx
