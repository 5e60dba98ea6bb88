// SPDX-License-Identifier: GPL-2.0
#include "sys/irq_sampling.h"

#include <chrono>
#include <fmt/core.h>
#include <unistd.h>

#include "sys/irq_counters.h"
#include "sys/samplers.h"
#include "sys/sampling.h"

namespace perfx {

void check_irq_sampling_event(const Event& event) {
    if (event.is_clock())
        throw Error(fmt::format("{} cannot sample inside a handler: it is a timer, whose interrupt "
                                "waits until the handler has returned",
                                event.name),
                    "sample with a PMU event such as cycles, or measure the handler's time with "
                    "`perfx stat --irq`");
    check_irq_event(event, "sampled");
}

Error overflow_is_no_nmi(const Event& event) {
    return Error(fmt::format("{} cannot sample inside a handler: the PMU's interrupt is no NMI, so "
                             "it waits until the handler has returned",
                             event.name),
                 "on arm64, build the kernel with CONFIG_ARM64_PSEUDO_NMI and boot it with "
                 "irqchip.gicv3_pseudo_nmi=1; `perfx stat --irq` works without");
}

bool overflows_are_ordinary_irqs(const Event& event) {
    using namespace std::chrono_literals;
    constexpr size_t enough = 8;
    EventList list = {.events = {event}, .groups = {{.members = {0}}}};
    // Every core PMU has cycles, and they tick whatever this loop does.
    Event& cycles = list.events[0];
    cycles.attr = {};
    cycles.attr.type = PERF_TYPE_HARDWARE;
    cycles.attr.config = PERF_COUNT_HW_CPU_CYCLES;
    cycles.settings.clear();
    cycles.reads_group = false;
    HandlerWindows windows({.all = true, .numbers = {}}, list);
    const Target self = {.cpus = {}, .threads = {gettid()}};
    SamplingOptions options;
    options.period = 500'000;
    configure_sampling(list, options, self, false);
    Samplers samplers(list, self, {.ring_pages = 8, .per_thread = true, .bound_to = {}});
    if (!samplers.unsupported().empty())
        return false;
    windows.set_events(samplers.events());

    size_t samples = 0, enclosed = 0;
    const uint64_t own_id = samplers.events()[0].ids.at(0);
    const auto end = std::chrono::steady_clock::now() + 200ms;
    samplers.enable();
    for (std::string taken; samples < enough && std::chrono::steady_clock::now() < end;) {
        taken.clear();
        samplers.buffers()[0].ring->take(taken);
        for (Bytes rest = bytes_of(taken); !rest.empty();) {
            const Record record = record_at(rest, false);
            rest = rest.subspan(record.size);
            if (record.type != PERF_RECORD_SAMPLE)
                continue;
            // Not by place(): the sample is of the code that the PMU's handler interrupted.
            if (record.body().read<uint64_t>() != own_id) {
                windows.place(0, record);
                continue;
            }
            samples++;
            enclosed += windows.has_open_handler(0) ? 1 : 0;
        }
    }
    return 2 * enclosed > samples;
}

HandlerWindows::HandlerWindows(IrqSelection selection, EventList& list)
    : selection_(std::move(selection)), decoder_(tracefs_), first_edge_(list.events.size()) {
    for (const Event& edge : edge_events(tracefs_, selection_)) {
        list.groups.push_back({.members = {list.events.size()}});
        list.events.push_back(edge);
    }
}

std::optional<int> HandlerWindows::place(size_t buffer, const Record& record) {
    std::vector<int>& open = open_[buffer];
    const RecordedEvent* event = events_.of_sample(record);
    if (event == nullptr)
        return std::nullopt;
    if (event->index < first_edge_) {
        if ((record.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL)
            open.clear();
        if (open.empty() || !selection_.contains(open.back()))
            return std::nullopt;
        return open.back();
    }

    decode_sample(record, *event, sample_);
    if (decoder_.is_in_nmi(sample_.raw))
        return std::nullopt;
    HandlerEdge edge{};
    decoder_.decode(sample_.raw, edge);
    // A handler never interrupts itself, so this also closes what missed its exit.
    open.erase(std::ranges::find(open, edge.irq), open.end());
    if (edge.entry)
        open.push_back(edge.irq);
    return std::nullopt;
}

}  // namespace perfx
