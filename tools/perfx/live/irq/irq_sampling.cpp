// SPDX-License-Identifier: GPL-2.0
#include "live/irq/irq_sampling.h"

#include <chrono>
#include <fmt/core.h>
#include <unistd.h>

#include "base/run_time.h"
#include "live/events/hybrid.h"
#include "live/events/samplers.h"
#include "live/events/sampling.h"
#include "live/irq/irq_counters.h"
#include "live/irq/irq_threads.h"

namespace perfx {

namespace {

std::vector<bool> overflows_by_interrupt(const EventList& list, bool has_nmis) {
    std::vector<bool> flags;
    flags.reserve(list.events.size());
    for (const Event& event : list.events)
        flags.push_back(event.is_clock() || (!has_nmis && !event.hardware.empty()));
    return flags;
}

}  // namespace

void check_irq_sampling_event(const Event& event, const IrqSelection& selection) {
    if (event.is_clock() && !selection.is_interruptible())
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
    const OwnCoreKind core;
    cycles.attr = core.aimed(cycles.attr);
    cycles.settings.clear();
    cycles.reads_group = false;
    HandlerWindows windows({.all = true, .numbers = {}}, {});
    windows.add_events(list);
    const Target self = {.cpus = {}, .threads = {gettid()}};
    SamplingOptions options;
    options.period = 500'000;
    configure_sampling(list, options, self, false);
    Samplers samplers(list, self, {.ring_pages = 8, .per_thread = true, .bound_to = {}});
    if (!samplers.unsupported().empty())
        return false;
    windows.connect(list, samplers);

    size_t samples = 0, enclosed = 0;
    const uint64_t own_id = samplers.events()[0].ids.at(0);
    samplers.enable();
    RunTime ran;
    for (std::string taken; samples < enough && ran.total() < 200ms; ran.turn()) {
        taken.clear();
        samplers.buffers()[0].ring->take(taken);
        for (Bytes rest = bytes_of(taken); !rest.empty();) {
            const Record record = record_at(rest, false);
            rest = rest.subspan(record.size);
            if (record.type != PERF_RECORD_SAMPLE)
                continue;
            // source_of_record() would miss it: the sample is of the code that the PMU's handler
            // interrupted.
            if (record.body().read<uint64_t>() != own_id) {
                windows.source_of_record(0, record);
                continue;
            }
            samples++;
            enclosed += windows.has_open_handler(0) ? 1 : 0;
        }
    }
    return 2 * enclosed > samples;
}

void HandlerWindows::add_events(EventList& list) {
    by_interrupt_ = overflows_by_interrupt(list, needs_.has_nmis);
    first_edge_ = list.events.size();
    // An ordinary interrupt never lands in another, but it is no part of a call's time.
    const bool needs_interrupters =
        needs_.slower_than > 0 || std::ranges::count(by_interrupt_, false) > 0;
    edges_.emplace(Tracefs(), selection_, EdgeNeeds{.interrupters = needs_interrupters});
    for (const Event& edge : edges_->events()) {
        list.groups.push_back({.members = {list.events.size()}});
        list.events.push_back(edge);
    }
    if (selection_.has(SourceKind::thread)) {
        for (const IrqThread& thread : find_irq_threads())
            threads_[thread.tid] = source_of(SourceKind::thread, thread.irq);
    }
}

std::optional<int> HandlerWindows::source_of_sample(const std::vector<Open>& open,
                                                    size_t event) const {
    for (auto inner = open.rbegin(); inner != open.rend(); ++inner) {
        const bool is_softirq = kind_of(inner->source) == SourceKind::softirq;
        if (is_softirq ? inner->task == sample_.tid : !by_interrupt_[event])
            return inner->source;
    }
    const auto thread = threads_.find(sample_.tid);
    return thread != threads_.end() ? std::optional(thread->second) : std::nullopt;
}

void HandlerWindows::end_call(size_t buffer, std::vector<Open>& open) {
    const Open call = open.back();
    const uint64_t length = sample_.time - call.start;
    open.pop_back();
    if (!open.empty())
        open.back().interrupted += length;
    if (needs_.slower_than > 0 && length >= needs_.slower_than + call.interrupted)
        slow_calls_.push_back(
            {call.source, buffer, call.task, call.start, sample_.time, length - call.interrupted});
}

std::optional<int> HandlerWindows::source_of_record(size_t buffer, const Record& record) {
    std::vector<Open>& open = open_[buffer];
    const RecordedEvent* event = events_.of_sample(record);
    if (event == nullptr)
        return std::nullopt;
    decode_sample(record, *event, sample_);
    if (event->index < first_edge_) {
        if ((record.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL)
            std::erase_if(open, [&](const Open& call) {
                return kind_of(call.source) != SourceKind::softirq || call.task == sample_.tid;
            });
        const auto source = source_of_sample(open, event->index);
        return source && selection_.contains(*source) ? source : std::nullopt;
    }

    if (edges_->is_in_nmi(sample_.raw))
        return std::nullopt;
    HandlerEdge edge;
    edges_->decode(sample_.raw, edge);
    if (edge.kind == HandlerEdge::Kind::exit && !open.empty() && open.back().source == edge.source)
        end_call(buffer, open);
    // A handler never interrupts itself, so this also closes what missed its exit.
    open.erase(std::ranges::find(open, edge.source, &Open::source), open.end());
    if (edge.kind == HandlerEdge::Kind::entry)
        open.push_back({edge.source, sample_.tid, sample_.time});
    return std::nullopt;
}

}  // namespace perfx
