// SPDX-License-Identifier: GPL-2.0
// The method for a patched kernel: IRQ-bound events.
#include <algorithm>

#include "live/events/irq_binding.h"
#include "live/events/perf_fd.h"
#include "live/irq/kernel_hook_cost.h"
#include "live/irq/row_counters.h"

namespace perfx {
namespace {

int source_in(uint32_t source) {
    return source == PERF_IRQ_OTHER ? other_irqs : static_cast<int>(source);
}

// By CPU. Memory follows what has fired there, with room for as much again and for what is new.
std::map<int, size_t> rows_needed(const Target& target, const IrqSelection& selection,
                                  const Interrupts& interrupts, const IrqCounting& how) {
    constexpr size_t usual_handlers = 4;
    // A row with a histogram is six times as large.
    const size_t for_what_is_new = how.all_histograms ? 96 : 256;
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

class KernelIrqCounters : public RowCounters {
public:
    KernelIrqCounters(Opener& opener, const Target& target, const IrqSelection& selection,
                      const Interrupts& interrupts, const IrqCounting& how)
        : RowCounters(target.cpus, how), how_(how) {
        const std::vector<uint32_t> sources = sources_of(selection);
        const std::map<int, size_t> max_rows = rows_needed(target, selection, interrupts, how);
        groups_ = open_on_cpus(opener, cpus_, {.irq_source = sources[0]});

        std::vector<KernelHookCost::Bound> bound;
        std::map<int, const Fd*> clocks;
        for_each_event([&](const Fd& fd, size_t event, int cpu) {
            select_sources(fd, sources, max_rows.at(cpu), flags_for(event),
                           event == 0 ? log_.threshold() : 0);
            bound.push_back({&fd, cpu, flags_for(event), &opener.list().events[event]});
            if (event == 0)
                clocks[cpu] = &fd;
        });
        cost_.emplace(std::move(bound), selection);
        if (log_.threshold() == 0)
            return;

        // A record has the counts of the events that share its buffer.
        map_logs(clocks, how.ring_pages);
        for_each_event([&](const Fd& fd, size_t event, int cpu) {
            events_by_id_[perf_id_of(fd)] = event;
            if (event != 0)
                perf_control(fd, PERF_EVENT_IOC_SET_OUTPUT,
                             static_cast<unsigned long>(clocks.at(cpu)->get()));
        });
        clocks_ = std::move(clocks);
    }

    void enable() override {
        RowCounters::enable();
        cost_->start();
    }
    void disable() override {
        cost_->stop();
        RowCounters::disable();
    }
    std::map<int, CostPart> hook_cost() override { return cost_->read(); }

private:
    template <typename Visit>
    void for_each_event(const Visit& visit) const {
        for (const OpenGroup& group : groups_) {
            for (size_t i = 0; i < group.fds.size(); i++)
                visit(group.fds[i], group.events[i], group.scope.cpu);
        }
    }

    uint32_t flags_for(size_t event) const {
        const bool has_histogram = how_.detail && (event == 0 || how_.all_histograms);
        return PERF_IRQ_SELECT_OWN | (how_.detail ? PERF_IRQ_SELECT_DETAIL : 0) |
               (has_histogram ? PERF_IRQ_SELECT_FINE : 0);
    }

    std::vector<HandlerCount> rows(bool reset_extremes) override {
        std::vector<HandlerCount> counts;
        logged_ = 0;
        for_each_event([&](const Fd& fd, size_t event, int cpu) {
            for (const perf_irq_detail& row :
                 read_irq_rows(fd, room_, reset_extremes ? PERF_IRQ_READ_RESET_MAX : 0)) {
                counts.push_back(count_of(row, event, cpu));
                logged_ += row.logged;
            }
        });
        return counts;
    }

    static HandlerCount count_of(const perf_irq_detail& row, size_t event, int cpu) {
        const int source = source_in(row.row.source);
        const bool follows = row.handler > 0 && kind_of(source) == SourceKind::irq;
        const std::vector<uint64_t> buckets(std::begin(row.fine), std::end(row.fine));
        HandlerCount count{
            .event = event,
            .cpu = cpu,
            .source = source,
            .instance = row.handler,
            .name = row.name,
            .calls = row.row.calls,
            .missed = row.row.missed,
            .followers = follows ? row.row.calls : 0,
            // The kernel knows the results of the missed calls too.
            .answered = row.row.calls,
            .claimed = row.claimed,
            .value = row.row.value,
            // An empty handler, and the way to it, are not quite a real one's.
            .not_own = {row.fixed, std::max<uint64_t>(row.fixed_error, row.fixed / 20), 0},
            .histogram = {buckets, row.min, row.max},
            .waits = {row.waits, row.wait_ns, row.max_wait_ns}};
        count.slowest = slowest_from(row.largest, count);
        return count;
    }

    std::optional<HandlerCall> call_in(uint32_t type, Bytes body, int cpu) override {
        if (type != PERF_RECORD_IRQ_CALL)
            return std::nullopt;
        ByteReader reader(body);
        const auto source = reader.read<uint32_t>();
        const auto handler = reader.read<uint32_t>();
        const auto start = reader.read<uint64_t>();
        HandlerCall call = call_from(reader.read<perf_irq_call_info>(), source_in(source),
                                     name_for(cpu, source, handler), cpu);
        call.start = start != 0 ? start : call.start;
        for (auto left = reader.read<uint64_t>(); left > 0; left--) {
            const size_t event = events_by_id_.at(reader.read<uint64_t>());
            call.counts[event] = reader.read<uint64_t>();
        }
        return call;
    }

    // A row has the name that its handler had when it was first called.
    const std::string& name_for(int cpu, uint32_t source, uint32_t handler) {
        if (!names_.contains({cpu, source, handler})) {
            for (const perf_irq_detail& row : read_irq_rows(*clocks_.at(cpu), room_))
                names_[{cpu, row.row.source, row.handler}] = row.name;
        }
        return names_[{cpu, source, handler}];
    }

    const IrqCounting how_;
    std::optional<KernelHookCost> cost_;
    std::vector<perf_irq_detail> room_{16};
    // These three serve the log.
    std::map<int, const Fd*> clocks_;
    std::map<uint64_t, size_t> events_by_id_;
    std::map<std::tuple<int, uint32_t, uint32_t>, std::string> names_;
};

}  // namespace

std::unique_ptr<CounterSet> open_kernel_irq_counters(Opener& opener, const Target& target,
                                                     const IrqSelection& selection,
                                                     const Interrupts& interrupts,
                                                     const IrqCounting& how) {
    return std::make_unique<KernelIrqCounters>(opener, target, selection, interrupts, how);
}

}  // namespace perfx
