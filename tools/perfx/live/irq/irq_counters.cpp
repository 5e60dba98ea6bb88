// SPDX-License-Identifier: GPL-2.0
#include "live/irq/irq_counters.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fmt/core.h>
#include <linux/perf_irq.h>
#include <span>
#include <sys/ioctl.h>

#include "live/counting/plain_counters.h"
#include "live/events/irq_binding.h"
#include "live/events/perf_fd.h"
#include "live/irq/irq_threads.h"

namespace perfx {
namespace {

// 0, or why the kernel will not bind a clock to `source`.
int probe(uint32_t source, int cpu, Fd& fd) {
    Event clock;
    clock.name = "cpu-clock";
    clock.attr.type = PERF_TYPE_SOFTWARE;
    clock.attr.config = PERF_COUNT_SW_CPU_CLOCK;
    clock.attr.disabled = 1;
    fd = perf_open(clock.attr, static_cast<int>(source), cpu, -1, PERF_FLAG_PID_IRQ);
    const int error = fd ? 0 : errno;
    throw_if_out_of_descriptors(error);
    if (error == EACCES || error == EPERM || error == ENOSYS)
        throw explain_denial(error, clock, {.cpu = cpu}, Privileges::of_this_process());
    return error;
}

// `room` grows if it must.
template <typename Row>
std::span<const Row> read_rows(const Fd& event, std::vector<Row>& room, uint32_t flags = 0) {
    for (;;) {
        perf_irq_read request{.size = sizeof(request),
                              .flags = flags,
                              .nr_rows = static_cast<uint32_t>(room.size()),
                              .row_size = sizeof(Row),
                              .rows = reinterpret_cast<uintptr_t>(room.data())};
        if (ioctl(event.get(), PERF_EVENT_IOC_IRQ_READ, &request) == 0)
            return std::span(room).first(request.nr_rows);
        if (errno != ENOSPC)
            throw Error(fmt::format("cannot read the counts of each IRQ: {}", strerror(errno)));
        room.resize(2 * size_t{request.nr_rows});
    }
}

int source_in(const perf_irq_row& row) {
    return row.source == PERF_IRQ_OTHER ? other_irqs : static_cast<int>(row.source);
}

// By CPU. Memory follows what has fired there, with room for as much again and for what is new.
std::map<int, size_t> rows_needed(const Target& target, const IrqSelection& selection,
                                  const Interrupts& interrupts, const IrqCounting& how) {
    constexpr size_t for_what_is_new = 256, usual_handlers = 4;
    std::map<int, size_t> rows;
    for (const auto& [number, irq] : interrupts.irqs) {
        for (const auto& [cpu, count] : irq.counts)
            rows[cpu] += 2 * (how.detail ? irq.handlers.size() : 1);
    }
    const size_t most =
        selection.all || selection.all_threads
            ? PERF_IRQ_MAX_ROWS
            : selection.numbers.size() * (how.detail ? usual_handlers : 1) * how.room;
    for (const int cpu : target.cpus)
        rows[cpu] =
            std::min({(rows[cpu] + for_what_is_new) * how.room, most, size_t{PERF_IRQ_MAX_ROWS}});
    return rows;
}

class KernelIrqCounters : public PlainCounters {
public:
    KernelIrqCounters(Opener& opener, const Target& target, const std::vector<uint32_t>& sources,
                      const std::map<int, size_t>& max_rows, bool detail)
        : PlainCounters(opener, target, {.irq_source = sources[0]}) {
        for (const OpenGroup& group : groups()) {
            for (const Fd& fd : group.fds)
                select_sources(fd, sources, max_rows.at(group.scope.cpu), detail);
        }
    }

    std::vector<CounterValue> read() override {
        std::vector<CounterValue> counts;
        for (const OpenGroup& group : groups()) {
            const std::vector<CounterValue> totals = read_counts(group);
            for (size_t i = 0; i < totals.size(); i++)
                add_rows(group.fds[i], totals[i], counts);
        }
        return counts;
    }

    std::vector<HandlerCount> handlers() override {
        std::vector<HandlerCount> counts;
        for (const OpenGroup& group : groups()) {
            for (size_t i = 0; i < group.fds.size(); i++) {
                for (const perf_irq_detail& row : rows_of(group.fds[i], PERF_IRQ_READ_RESET_MAX))
                    counts.push_back(count_of(row, group.events[i], group.scope.cpu));
            }
        }
        return counts;
    }

    std::vector<Metered> metered(const EventList& list) override {
        std::vector<Metered> all = PlainCounters::metered(list);
        for (Metered& one : all)
            one.hook_calls = [this, fd = one.fd] { return calls_[fd]; };
        return all;
    }

private:
    std::span<const perf_irq_detail> rows_of(const Fd& fd, uint32_t flags) {
        const auto rows = read_rows(fd, room_, flags);
        uint64_t& calls = calls_[&fd] = 0;
        for (const perf_irq_detail& row : rows)
            calls += row.row.calls;
        return rows;
    }

    static HandlerCount count_of(const perf_irq_detail& row, size_t event, int cpu) {
        HandlerCount count{event, cpu, source_in(row.row), row.handler, row.name, row.row.calls,
                           row.row.missed,
                           // The kernel knows the claims of the missed calls too.
                           row.claimed - std::min(row.claimed, row.row.missed), row.row.value};
        std::ranges::copy(row.buckets, count.histogram.buckets.begin());
        count.histogram.max = row.max;
        count.waits = {row.waits, row.wait_ns, row.max_wait_ns};
        return count;
    }

    void add_rows(const Fd& fd, CounterValue whole, std::vector<CounterValue>& counts) {
        whole.value = 0;
        counts.push_back(whole);

        std::map<int, CounterValue> sources;
        for (const perf_irq_detail& detail : rows_of(fd, 0)) {
            const int source = source_in(detail.row);
            CounterValue& count =
                sources
                    .try_emplace(
                        source, CounterValue{.event = whole.event, .cpu = whole.cpu, .irq = source})
                    .first->second;
            count.value += detail.row.value;
            // One interrupt is one call, however many handlers share its line.
            if (detail.handler == 0 || kind_of(source) != SourceKind::irq) {
                count.calls += detail.row.calls;
                count.missed += detail.row.missed;
            }
        }
        for (const auto& [source, count] : sources)
            counts.push_back(count);
    }

    std::vector<perf_irq_detail> room_{64};
    // As of the last reading.
    std::map<const Fd*, uint64_t> calls_;
};

// The tracepoint method, and beside it the threads that have no tracepoints.
class BothCounters : public CounterSet {
public:
    BothCounters(std::unique_ptr<CounterSet> handlers, std::unique_ptr<CounterSet> threads)
        : handlers_(std::move(handlers)), threads_(std::move(threads)) {}

    void enable() override {
        handlers_->enable();
        threads_->enable();
    }
    void disable() override {
        handlers_->disable();
        threads_->disable();
    }
    std::vector<int> wakeup_fds() const override { return handlers_->wakeup_fds(); }
    void drain() override { handlers_->drain(); }
    std::vector<Metered> metered(const EventList& list) override {
        return handlers_->metered(list);
    }
    uint64_t lost_records() const override { return handlers_->lost_records(); }

    std::vector<CounterValue> read() override {
        std::vector<CounterValue> counts = handlers_->read();
        std::ranges::copy_if(threads_->read(), std::back_inserter(counts),
                             [](const CounterValue& count) { return count.irq.has_value(); });
        return counts;
    }
    std::vector<HandlerCount> handlers() override {
        std::vector<HandlerCount> counts = handlers_->handlers();
        std::ranges::move(threads_->handlers(), std::back_inserter(counts));
        return counts;
    }

private:
    std::unique_ptr<CounterSet> handlers_, threads_;
};

}  // namespace

std::string_view name_of(IrqBackend backend) {
    return backend == IrqBackend::kernel ? "kernel" : "tracepoint";
}

uint64_t total_irq_calls(const Fd& event) {
    std::vector<perf_irq_row> room(16);
    uint64_t calls = 0;
    for (const perf_irq_row& row : read_rows(event, room))
        calls += row.calls;
    return calls;
}

bool kernel_has_irq_events(int cpu, const IrqSelection& selection) {
    Fd fd;
    const bool has_only_irqs = !selection.has(SourceKind::softirq) &&
                               !selection.has(SourceKind::thread) &&
                               !selection.has(SourceKind::vector);
    // No kernel has this softirq. One that has the kind says so, and switches no hooks on for it.
    return has_only_irqs
               ? probe(PERF_IRQ_ALL, cpu, fd) == 0
               : probe(PERF_IRQ_SOURCE(PERF_IRQ_KIND_SOFTIRQ, PERF_IRQ_ANY - 1), cpu, fd) == ESRCH;
}

std::set<int> unmeasurable_irqs(const IrqSelection& selection, int cpu) {
    // The first such event patches the kernel's code and the last unpatches it, so keep one open.
    Fd keep, fd;
    probe(PERF_IRQ_ALL, cpu, keep);
    std::set<int> refused;
    for (const int irq : selection.numbers_of(SourceKind::irq)) {
        if (probe(static_cast<uint32_t>(irq), cpu, fd) == EOPNOTSUPP)
            refused.insert(irq);
    }
    return refused;
}

void check_irq_event(const Event& event, std::string_view participle) {
    const auto refuse = [&](std::string_view cause, std::string hint) {
        throw UsageError(
            fmt::format("{} cannot be {} inside a handler: {}", event.name, participle, cause),
            std::move(hint));
    };
    const Attr& attr = event.attr;
    if (event.tool != ToolEvent::none)
        refuse("it times the whole run", "use cpu-clock for the time in handlers");
    if (event.uncore)
        refuse("it counts for a whole socket or device", "count it without -I");
    if (event.aux)
        refuse("it writes a trace, past any filter", "choose a counter from `perfx list`");
    if (attr.precise_ip != 0)
        refuse("precise records are written past any filter", "drop the p modifier");
    if (attr.exclude_kernel != 0)
        refuse("it leaves out the kernel, where handlers run",
               "drop the u modifier, or --all-user");
    if (attr.type == PERF_TYPE_SOFTWARE && !event.is_clock())
        refuse("it happens only to tasks", "use cpu-clock, a hardware event or a tracepoint");
}

std::unique_ptr<CounterSet> open_irq_counters(IrqBackend backend, Opener& opener,
                                              const Target& target, const IrqSelection& selection,
                                              const Interrupts& interrupts,
                                              const IrqCounting& how) {
    if (backend == IrqBackend::kernel)
        return std::make_unique<KernelIrqCounters>(opener, target, sources_of(selection),
                                                   rows_needed(target, selection, interrupts, how),
                                                   how.detail);
    IrqSelection traced = selection;
    traced.all_threads = false;
    std::erase_if(traced.numbers, [](int source) { return kind_of(source) == SourceKind::thread; });
    // This also finds out which events are not supported.
    auto handlers =
        traced.is_empty()
            ? std::make_unique<PlainCounters>(opener, Target{{*target.cpus.begin()}, {}})
            : open_tracepoint_irq_counters(opener, target, traced, interrupts, how);
    if (!selection.has(SourceKind::thread))
        return handlers;
    auto threads = open_thread_counters(opener.list(), target, selection, interrupts, how);
    if (traced.is_empty())
        return threads;
    return std::make_unique<BothCounters>(std::move(handlers), std::move(threads));
}

}  // namespace perfx
