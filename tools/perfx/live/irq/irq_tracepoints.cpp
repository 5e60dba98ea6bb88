// SPDX-License-Identifier: GPL-2.0
// The method for a stock kernel. The user's events join a group with the tracepoints on both
// sides of handlers, and each of those writes a sample that holds the whole group's values.
#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <deque>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utility>

#include "live/counting/plain_counters.h"
#include "live/events/perf_fd.h"
#include "live/events/ring.h"
#include "live/host/tracefs.h"
#include "live/irq/handler_edges.h"
#include "live/irq/irq_counters.h"
#include "live/irq/irq_pairing.h"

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
          has_times_(how.detail && selection_.has(SourceKind::softirq)),
          edges_(Tracefs(), selection_, {.raises = has_times_, .switches = true}),
          helpers_(edges_.events().size()) {
        opener.expect_descriptors(target.cpus.size() * (helpers_ + opener.list().events.size()));
        for (const int cpu : target.cpus)
            pack(opener, cpu);
        for (Stream& stream : streams_)
            stream.times_before = read_group(stream.group.fds[0], stream.group.fds.size());
        map_rings(how.ring_pages);
    }

    void enable() override {
        at_start_ = Interrupts::counts_now();
        for (const Stream& stream : streams_)
            perf_control(stream.group.fds[0], PERF_EVENT_IOC_ENABLE);
    }

    void disable() override {
        for (const Stream& stream : streams_)
            perf_control(stream.group.fds[0], PERF_EVENT_IOC_DISABLE);
        at_end_ = Interrupts::counts_now();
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

    std::vector<Metered> metered(const EventList& list) override {
        std::vector<Metered> all;
        for (const Stream& stream : streams_) {
            const OpenGroup& group = stream.group;
            for (size_t i = 0; i < helpers_; i++) {
                Metered& edge = all.emplace_back(Metered{&group.fds[i], group.scope.cpu, {}});
                edge.attr.type = PERF_TYPE_TRACEPOINT;
                edge.attr.sample_type = sample_type();
                edge.attr.read_format = group_read_format;
                edge.samples = [&stream, i] { return stream.hits[i]; };
                for (const size_t event : group.events)
                    edge.members.push_back(list.events[event].attr);
            }
        }
        return all;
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
    };

    uint64_t sample_type() const {
        return PERF_SAMPLE_READ | PERF_SAMPLE_RAW | (has_times_ ? PERF_SAMPLE_TIME : 0);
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
            event.attr.sample_period = 1;
            event.attr.sample_type = sample_type();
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
        if (!opener.add(group, newcomers.members, {}))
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
                return;
            ByteReader reader(body);
            HandlerEdge edge;
            edge.time = has_times_ ? reader.read<uint64_t>() : 0;
            const auto members = reader.read<uint64_t>();
            reader.take(2 * sizeof(uint64_t));  // the times
            if (members != stream.group.fds.size())
                throw Error("a sample does not match its group of events");

            values_.resize(members);
            for (uint64_t& value : values_)
                value = reader.read<uint64_t>();
            const size_t own = edges_.decode(reader.take(reader.read<uint32_t>()), edge);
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
                const int32_t calls = now.calls_since(at_start_, source, cpu);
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
                                      .missed = total.missed});
            }
        }
    }

    IrqSelection selection_;
    Interrupts interrupts_;
    const bool has_times_;
    const HandlerEdges edges_;
    // The tracepoints lead each group.
    const size_t helpers_;
    std::deque<Stream> streams_;
    Interrupts at_start_;
    std::optional<Interrupts> at_end_;
    std::vector<uint64_t> values_;
};

}  // namespace

std::unique_ptr<CounterSet> open_tracepoint_irq_counters(Opener& opener, const Target& target,
                                                         const IrqSelection& selection,
                                                         const Interrupts& interrupts,
                                                         const IrqCounting& how) {
    return std::make_unique<TracepointIrqCounters>(opener, target, selection, interrupts, how);
}

}  // namespace perfx
