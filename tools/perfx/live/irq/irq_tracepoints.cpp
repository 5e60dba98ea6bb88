// SPDX-License-Identifier: GPL-2.0
// The method for a stock kernel. The user's events join a group with the tracepoints on both
// sides of handlers, and each of those writes a sample that holds the whole group's values.
#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <deque>
#include <fmt/core.h>
#include <numeric>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utility>

#include "live/events/hybrid.h"
#include "live/events/perf_fd.h"
#include "live/events/ring.h"
#include "live/host/own_cpus.h"
#include "live/host/tracefs.h"
#include "live/irq/call_log.h"
#include "live/irq/edge_calibration.h"
#include "live/irq/handler_edges.h"
#include "live/irq/irq_counters.h"
#include "live/irq/irq_pairing.h"
#include "live/irq/irq_threads.h"
#include "live/irq/task_names.h"

namespace perfx {
namespace {

// Some groups pass the kernel's check and yet never run, as when the NMI watchdog holds a counter.
bool gets_on_the_pmu(const OpenGroup& group) {
    const uint64_t before = read_group(group.fds[0], group.fds.size()).running;
    perf_control(group.fds[0], PERF_EVENT_IOC_ENABLE);
    perf_control(group.fds[0], PERF_EVENT_IOC_DISABLE);
    perf_control(group.fds[0], PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP);
    return read_group(group.fds[0], group.fds.size()).running > before;
}

bool scheduled_alike(const Attr& a, const Attr& b) {
    return a.pinned == b.pinned && a.exclusive == b.exclusive;
}

class TracepointIrqCounters : public CounterSet {
public:
    TracepointIrqCounters(Opener& opener, const Target& target, IrqSelection selection,
                          Interrupts interrupts, const IrqCounting& how)
        : selection_(std::move(selection)),
          interrupts_(std::move(interrupts)),
          cpus_(target.cpus),
          has_detail_(how.detail),
          edges_(Tracefs(), selection_,
                 {.raises = how.detail && selection_.has(SourceKind::softirq), .switches = true}),
          helpers_(edges_.events().size()),
          log_(how) {
        opener.expect_descriptors(target.cpus.size() * (helpers_ + opener.list().events.size()));
        for (const int cpu : target.cpus)
            pack(opener, cpu);
        for (Stream& stream : streams_)
            stream.times_before = read_group(stream.group.fds[0], stream.group.fds.size());
        calibrate(opener);
        map_rings(how.ring_pages);
        for (Stream& stream : streams_) {
            if (has_detail_ && opener.list().events[stream.group.events[0]].is_clock())
                stream.pairing.watch_calls(log_.threshold(), [this, &stream](HandlerCall& call) {
                    take_call(stream.group, call);
                });
        }
    }

    void enable() override {
        binding_.emplace(spare_cpus(cpus_));
        at_start_ = Interrupts::counts_now();
        for (const Stream& stream : streams_)
            perf_control(stream.group.fds[0], PERF_EVENT_IOC_ENABLE);
    }

    void disable() override {
        for (const Stream& stream : streams_)
            perf_control(stream.group.fds[0], PERF_EVENT_IOC_DISABLE);
        at_end_ = Interrupts::counts_now();
        binding_.reset();
    }

    std::vector<CounterValue> read() override {
        std::vector<CounterValue> counts;
        update(
            [&](Stream& stream, const GroupReading& times) { add_counts(stream, times, counts); });
        return counts;
    }

    std::vector<HandlerCount> handlers() override {
        std::vector<HandlerCount> counts;
        update([&](Stream& stream, const GroupReading&) { add_handlers(stream, counts); });
        return counts;
    }

    CallNews take_calls() override {
        CallNews news = log_.take();
        // By now the names of the tasks that were new have come from all CPUs.
        for (HandlerCall& call : news.slow)
            call.comm = names_.of(call.tid);
        for (TaskLoss& loss : news.tasks)
            loss.longest.comm = names_.of(loss.longest.tid);
        names_.forget_old_ones();
        return news;
    }

    // All that there is to pay for is in hook_cost().
    std::vector<Metered> metered(const EventList& /*list*/) override { return {}; }

    std::map<int, CostPart> hook_cost() override {
        std::map<int, CostPart> costs;
        std::map<int, double> rejected =
            edges_.filters_irqs() ? rejected_hits() : decltype(rejected)();
        for (const Stream& stream : streams_) {
            const int cpu = stream.group.scope.cpu;
            const uint64_t hits =
                std::accumulate(stream.hits.begin(), stream.hits.end(), uint64_t{0});
            costs[cpu] += {hits, 0,
                           static_cast<uint64_t>(static_cast<double>(hits) * stream.sample_time +
                                                 rejected[cpu] * rejection_time_)};
        }
        return costs;
    }

    std::vector<int> wakeup_fds() const override {
        std::vector<int> fds;
        for (const Stream& stream : streams_)
            fds.push_back(stream.group.fds[0].get());
        return fds;
    }

    void drain() override {
        for (Stream& stream : streams_)
            drain(stream);
    }

    bool has_filled_a_buffer() const override {
        return std::ranges::any_of(streams_, [](const Stream& stream) {
            return stream.ring && stream.ring->has_been_full();
        });
    }

    uint64_t lost_records() const override {
        uint64_t lost = 0;
        for (const Stream& stream : streams_)
            lost += stream.pairing.lost();
        return lost;
    }

private:
    struct Stream {
        Stream(OpenGroup opened, const Interrupts& interrupts)
            : group(std::move(opened)), pairing(interrupts), hits(group.first_event_fd()) {}

        OpenGroup group;
        IrqPairing pairing;
        // Of each tracepoint, as far as the pairing has come.
        std::vector<uint64_t> hits;
        std::optional<Ring> ring;
        GroupReading times_before;
        // Grows with each loss, and with the time off the PMU.
        uint64_t gaps = 0;
        std::map<int, uint64_t> unseen;
        // What one sample costs, in nanoseconds.
        double sample_time = 0;
    };

    Attr edge_attr(Attr attr) const {
        attr.sample_period = 1;
        attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_RAW |
                           (has_detail_ ? PERF_SAMPLE_TID | PERF_SAMPLE_TIME : 0);
        attr.use_clockid = 1;
        attr.clockid = CLOCK_MONOTONIC;
        return attr;
    }

    void calibrate(Opener& opener) {
        std::set<std::vector<size_t>> groups;
        for (const Stream& stream : streams_)
            groups.insert(stream.group.events);
        EdgeCosts costs = calibrate_edges(opener, groups, helpers_, edge_attr({}),
                                          edges_.filters_irqs(), calibration_cpu(cpus_));
        // Another kind of core's events could not be tried, and are taken to be like their twins.
        const auto twins_of = [&](std::vector<size_t> events) {
            for (size_t& event : events)
                event = first_twin(opener.list().events, event);
            return events;
        };
        std::map<std::vector<size_t>, std::vector<size_t>> tried;
        for (const auto& [events, time] : costs.times)
            tried[twins_of(events)] = events;
        for (Stream& stream : streams_) {
            const std::vector<size_t>& like = tried[twins_of(stream.group.events)];
            stream.pairing.set_sample_cost(costs.counts[like]);
            stream.sample_time = costs.times[like];
        }
        rejection_time_ = costs.rejection;
    }

    // By CPU: the entries and exits of the handlers that were not chosen.
    std::map<int, double> rejected_hits() const {
        const Interrupts now = at_end_ ? *at_end_ : Interrupts::counts_now();
        std::map<int, double> hits;
        for (const auto& [number, irq] : now.irqs) {
            for (const auto& [cpu, count] : irq.counts) {
                if (!selection_.contains(number))
                    hits[cpu] += static_cast<double>(2 * irq.handlers.size() *
                                                     now.calls_since(at_start_, number, cpu));
            }
        }
        return hits;
    }

    void take_call(const OpenGroup& group, HandlerCall& call) {
        call.cpu = group.scope.cpu;
        call.pid = task_.first;
        call.tid = task_.second;
        call.comm = names_.of(call.tid);
        for (const auto& [place, count] : std::exchange(call.counts, {}))
            call.counts[group.events[place]] = count;
        if (selection_.contains(call.source) && log_.threshold() > 0)
            log_.add(call);
    }

    // Tells a switch to a handler's thread from others, and gives it the handler's whole name.
    void name_thread(HandlerEdge& edge) {
        if (!edge.handler.starts_with("irq/"))
            return;
        const auto [entry, is_new] = threads_.try_emplace(edge.source);
        std::optional<IrqThread>& thread = entry->second;
        if (is_new && (thread = irq_thread_named(edge.source, edge.handler))) {
            const auto known = interrupts_.irqs.find(thread->irq);
            for (const std::string& name : known != interrupts_.irqs.end()
                                               ? known->second.handlers
                                               : std::vector<std::string>()) {
                if (name.starts_with(thread->handler))
                    thread->handler = name;
            }
        }
        if (thread) {
            edge.thread = source_of(SourceKind::thread, thread->irq);
            edge.handler = thread->handler;
        }
    }

    template <typename Take>
    void update(const Take& take) {
        std::optional<Interrupts> fresh;
        const Interrupts* now = at_end_ ? &*at_end_ : nullptr;
        for (Stream& stream : streams_) {
            GroupReading times = catch_up(stream);
            const uint64_t gaps = stream.pairing.lost() + (times.enabled - times.running);
            if (at_end_ || gaps != std::exchange(stream.gaps, gaps)) {
                // The kernel's counts come first, or a call in between would pass for unseen.
                if (now == nullptr) {
                    now = &fresh.emplace(Interrupts::counts_now());
                    times = catch_up(stream);
                }
                find_unseen_calls(*now, gaps > 0, stream);
            }
            take(stream, times);
        }
    }

    OpenGroup open_helpers(const Opener& opener, int cpu, const Attr& first_member) const {
        OpenGroup group{.scope = {.cpu = cpu}, .fds = {}, .events = {}};
        for (Event event : edges_.events()) {
            event.attr = edge_attr(event.attr);
            event.attr.comm = event.attr.task = has_detail_ && group.fds.empty();
            event.attr.pinned = first_member.pinned;
            event.attr.exclusive = first_member.exclusive;
            const int leader = group.fds.empty() ? -1 : group.fds[0].get();
            group.fds.push_back(opener.open_helper(event, group.scope, leader));
        }
        return group;
    }

    // Each group's samples disturb the others' counts, so make as few groups as will run.
    void pack(Opener& opener, int cpu) {
        std::deque<EventGroup> waiting(opener.list().groups.begin(), opener.list().groups.end());
        const auto leader_of = [&](const EventGroup& group) {
            return opener.list().events[group.members[0]].attr;
        };
        while (!waiting.empty()) {
            const Attr leader = leader_of(waiting.front());
            OpenGroup group = open_helpers(opener, cpu, leader);
            bool fits = true;
            while (fits && !waiting.empty() &&
                   scheduled_alike(leader, leader_of(waiting.front()))) {
                fits = join(opener, group, waiting.front());
                if (fits)
                    waiting.pop_front();
            }

            if (!group.events.empty()) {
                streams_.emplace_back(std::move(group), interrupts_);
            } else if (!fits) {
                const EventGroup too_big = waiting.front();
                if (!too_big.weak || too_big.members.size() == 1)
                    throw opener.does_not_fit(too_big);
                waiting.pop_front();
                for (const size_t member : too_big.members)
                    waiting.push_back({.members = {member}});
            }
        }
    }

    bool join(Opener& opener, OpenGroup& group, const EventGroup& newcomers) const {
        const size_t before = group.events.size();
        if (!opener.add(group, newcomers.members, {.monotonic = true}))
            return false;
        if (before == 0 || group.events.size() == before || gets_on_the_pmu(group))
            return true;
        group.events.resize(before);
        group.fds.resize(helpers_ + before);
        return false;
    }

    void map_rings(size_t chosen_pages) {
        constexpr size_t most_each = 4 << 20;
        constexpr size_t most_in_all = 256 << 20;
        const size_t bytes =
            std::min(most_each, most_in_all / std::max<size_t>(streams_.size(), 1));
        map_as_allowed(chosen_pages, std::bit_ceil(bytes / static_cast<size_t>(getpagesize())),
                       [&](size_t pages) {
                           for (Stream& stream : streams_)
                               stream.ring.reset();
                           for (Stream& stream : streams_)
                               stream.ring.emplace(stream.group.fds[0], pages);
                       });
        for (const Stream& stream : streams_) {
            for (size_t i = 1; i < helpers_; i++)
                perf_control(stream.group.fds[i], PERF_EVENT_IOC_SET_OUTPUT,
                             static_cast<unsigned long>(stream.group.fds[0].get()));
        }
    }

    void drain(Stream& stream) {
        stream.ring->drain([&](uint32_t type, Bytes body) {
            // The sequence tells of losses more exactly than PERF_RECORD_LOST does.
            if (type != PERF_RECORD_SAMPLE)
                return names_.learn(type, body);
            ByteReader reader(body);
            HandlerEdge edge;
            if (has_detail_) {
                task_.first = reader.read<int32_t>();
                task_.second = reader.read<int32_t>();
                edge.time = reader.read<uint64_t>();
            }
            const auto members = reader.read<uint64_t>();
            reader.take(2 * sizeof(uint64_t));  // the times
            if (members != stream.group.fds.size())
                throw Error("a sample does not match its group of events");

            values_.resize(members);
            for (uint64_t& value : values_)
                value = reader.read<uint64_t>();
            const size_t own = edges_.decode(reader.take(reader.read<uint32_t>()), edge);
            if (edge.kind == HandlerEdge::Kind::task_switch)
                name_thread(edge);
            edge.sequence = count_hits(stream, values_, own);
            edge.values = std::span(values_).subspan(helpers_);
            stream.pairing.add(edge);
        });
    }

    // The edges so far, from the tracepoints' counts in a sample of the `own`th, or in a read.
    uint64_t count_hits(Stream& stream, std::span<const uint64_t> counts, size_t own) const {
        uint64_t sum = 0;
        for (size_t i = 0; i < helpers_; i++) {
            const bool is_final = at_end_ && own == helpers_;
            const bool may_follow = i != own && !is_final && edges_.can_be_overtaken(i);
            if (counts[i] > stream.hits[i] + (may_follow ? 1 : 0))
                stream.hits[i] = counts[i];
            sum += stream.hits[i];
        }
        return sum;
    }

    GroupReading catch_up(Stream& stream) {
        // The tracepoints count their hits even when the ring has no room for the sample.
        GroupReading hits = read_group(stream.group.fds[0], stream.group.fds.size());
        drain(stream);
        if (hits.values.size() >= helpers_)
            stream.pairing.caught_up(count_hits(stream, hits.values, helpers_));
        return hits;
    }

    // Only /proc/interrupts knows of the calls that left no record. It covers a little more time
    // than the records do, so without gaps it is believed only for an IRQ that never leaves one,
    // such as one that is handled in a nested thread.
    void find_unseen_calls(const Interrupts& now, bool has_gaps, Stream& stream) const {
        const int cpu = stream.group.scope.cpu;
        auto seen = stream.pairing.totals();
        constexpr int beyond_doubt = 10;
        for (const auto* sources : {&now.irqs, &now.fixed}) {
            for (const auto& [source, interrupt] : *sources) {
                if (!selection_.contains(source) || !interrupt.counts.contains(cpu))
                    continue;
                const auto calls = static_cast<int64_t>(now.calls_since(at_start_, source, cpu));
                const int64_t unseen = calls - static_cast<int64_t>(seen[source].calls);
                if (has_gaps ? unseen > 0 : unseen >= beyond_doubt && unseen == calls)
                    stream.unseen[source] = static_cast<uint64_t>(unseen);
            }
        }
    }

    void add_handlers(Stream& stream, std::vector<HandlerCount>& counts) const {
        std::vector<HandlerCount> found = stream.pairing.take_handlers();
        for (const auto& entry : stream.unseen) {
            const int source = entry.first;
            if (std::ranges::count(found, source, &HandlerCount::source) > 0)
                continue;
            const auto irq = interrupts_.irqs.find(source);
            const bool has_name = irq != interrupts_.irqs.end() && !irq->second.handlers.empty();
            for (size_t i = 0; i < stream.group.events.size(); i++)
                found.push_back({i, -1, source, 0, has_name ? irq->second.handlers[0] : ""});
        }
        for (HandlerCount& count : found) {
            if (!selection_.contains(count.source))
                continue;
            const auto unseen = stream.unseen.find(count.source);
            count.calls += unseen != stream.unseen.end() ? unseen->second : 0;
            count.missed += unseen != stream.unseen.end() ? unseen->second : 0;
            count.event = stream.group.events[count.event];
            count.cpu = stream.group.scope.cpu;
            counts.push_back(std::move(count));
        }
    }

    void add_counts(const Stream& stream, const GroupReading& times,
                    std::vector<CounterValue>& counts) const {
        auto totals = stream.pairing.totals();
        for (const auto& [irq, calls] : stream.unseen) {
            totals[irq].calls += calls;
            totals[irq].missed += calls;
        }

        const OpenGroup& group = stream.group;
        for (size_t i = 0; i < group.events.size(); i++) {
            CounterValue whole{.event = group.events[i], .cpu = group.scope.cpu};
            if (!times.values.empty()) {
                whole.enabled = times.enabled - stream.times_before.enabled;
                whole.running = times.running - stream.times_before.running;
            }
            counts.push_back(whole);
            for (const auto& [irq, total] : totals) {
                if (selection_.contains(irq))
                    counts.push_back({.event = whole.event,
                                      .cpu = whole.cpu,
                                      .irq = irq,
                                      .value = total.values.empty() ? 0 : total.values[i],
                                      .calls = total.calls,
                                      .missed = total.missed,
                                      .not_own = stream.pairing.fixed_part(i, total.stretches)});
            }
        }
    }

    IrqSelection selection_;
    Interrupts interrupts_;
    const std::set<int> cpus_;
    const bool has_detail_;
    const HandlerEdges edges_;
    // The tracepoints lead each group.
    const size_t helpers_;
    std::deque<Stream> streams_;
    Interrupts at_start_;
    std::optional<Interrupts> at_end_;
    std::optional<CpuBinding> binding_;
    double rejection_time_ = 0;

    CallLog log_;
    TaskNames names_;
    // By tid.
    std::map<int, std::optional<IrqThread>> threads_;
    // Of the sample that is being read: its counts, and its pid and tid.
    std::vector<uint64_t> values_;
    std::pair<int, int> task_;
};

}  // namespace

std::unique_ptr<CounterSet> open_tracepoint_irq_counters(Opener& opener, const Target& target,
                                                         const IrqSelection& selection,
                                                         const Interrupts& interrupts,
                                                         const IrqCounting& how) {
    return std::make_unique<TracepointIrqCounters>(opener, target, selection, interrupts, how);
}

}  // namespace perfx
