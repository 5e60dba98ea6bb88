// SPDX-License-Identifier: GPL-2.0
#include "live/irq/handler_sampling.h"

#include <cstring>
#include <fmt/core.h>

#include "live/events/irq_binding.h"
#include "live/irq/bpf_hooks.h"
#include "live/irq/irq_sampling.h"
#include "live/irq/kernel_hook_cost.h"
#include "live/irq/row_counters.h"

namespace perfx {
namespace {

void add_own_event(EventList& list, const char* name, perf_sw_ids id) {
    list.groups.push_back({.members = {list.events.size()}});
    Event& event = list.events.emplace_back();
    event.name = name;
    event.role = Event::Role::handler_edge;
    event.attr.type = PERF_TYPE_SOFTWARE;
    event.attr.config = id;
}

template <typename Visit>
void for_each_open_event(const EventList& list, Samplers& samplers, const Visit& visit) {
    for (const Samplers::Buffer& buffer : samplers.buffers()) {
        for (const OpenGroup* group : buffer.groups) {
            for (size_t i = 0; i < group->fds.size(); i++)
                visit(group->fds[i], list.events[group->events[i]], buffer.cpu);
        }
    }
}

// A record about a call is written as that ends, so its own time ties the two clocks together.
SlowSpan span_of(int source, size_t buffer, uint64_t start, const perf_irq_call_info& call, int tid,
                 uint64_t record_time) {
    const uint64_t length = start != 0 ? call.end_ns - start : call.value;
    return {source,      buffer,    tid, record_time - std::min(record_time, length),
            record_time, call.value};
}

class KernelSampling : public HandlerSampling {
public:
    KernelSampling(IrqSelection selection, uint64_t slower_than)
        : selection_(std::move(selection)), slower_than_(slower_than) {}

    void add_events(EventList& list) override {
        if (slower_than_ > 0)
            add_own_event(list, "cpu-clock", PERF_COUNT_SW_CPU_CLOCK);
    }

    // That clock only counts.
    void adjust_events(EventList& list) override {
        for (Event& event : list.events) {
            if (event.role == Event::Role::handler_edge)
                event.attr.sample_period = 0;
        }
    }

    void connect(const EventList& list, Samplers& samplers) override {
        events_ = EventSet(samplers.events());
        std::vector<KernelHookCost::Bound> bound;
        for_each_open_event(list, samplers, [&](const Fd& fd, const Event& event, int cpu) {
            const bool is_timer = event.role == Event::Role::handler_edge;
            const uint32_t flags = is_timer ? PERF_IRQ_SELECT_DETAIL | PERF_IRQ_SELECT_OWN : 0;
            if (is_timer)
                select_sources(fd, sources_of(selection_), 0, flags, slower_than_);
            if (event.role != Event::Role::tracker)
                bound.push_back({&fd, cpu, flags, &event});
        });
        cost_.emplace(std::move(bound), selection_);
    }

    // The events' rows count only while they are enabled, but the hooks work all the time.
    void turn(bool on) override {
        if (on && !std::exchange(has_started_, true))
            cost_->start();
    }

    std::optional<int> source_of_record(size_t /*buffer*/, const Record& record) override {
        const RecordedEvent* event = events_.of_sample(record);
        if (event == nullptr)
            return std::nullopt;
        decode_sample(record, *event, sample_);
        return static_cast<int>(sample_.handler & ~PERF_IRQ_IN_HANDLER);
    }

    bool take_own_record(size_t buffer, const Record& record) override {
        if (record.type != PERF_RECORD_IRQ_CALL)
            return false;
        ByteReader reader = record.body();
        const auto source = static_cast<int>(reader.read<uint32_t>());
        reader.read<uint32_t>();
        const auto start = reader.read<uint64_t>();
        const auto call = reader.read<perf_irq_call_info>();
        // The counts, and then the pid and the tid of the sample_id, come before its time.
        reader.take(2 * sizeof(uint64_t) * reader.read<uint64_t>() + sizeof(uint64_t));
        slow_calls_.push_back(span_of(source, buffer, start, call, static_cast<int>(call.tid),
                                      reader.read<uint64_t>()));
        return true;
    }

    std::map<int, CostPart> hook_cost() const override {
        return has_started_ ? cost_->read() : std::map<int, CostPart>();
    }

private:
    const IrqSelection selection_;
    const uint64_t slower_than_;
    std::optional<KernelHookCost> cost_;
    bool has_started_ = false;
    EventSet events_;
    Sample sample_;
};

class BpfSampling : public HandlerSampling {
public:
    BpfSampling(const IrqSelection& selection, const SamplingNeeds& needs)
        : has_nmis_(needs.has_nmis),
          hooks_({.selection = selection,
                  .cpus = needs.cpus,
                  .spare_cpu = calibration_cpu(needs.cpus),
                  .reads_clock = needs.slower_than > 0,
                  .how = {.slower_than = needs.slower_than},
                  .samples = true},
                 Interrupts::now()) {}

    bool has_whole_threads() const { return hooks_.config().whole_threads != 0; }

    void add_events(EventList& list) override {
        own_event_ = list.events.size();
        add_own_event(list, "bpf-output", PERF_COUNT_SW_BPF_OUTPUT);
    }

    void connect(const EventList& list, Samplers& samplers) override {
        events_ = EventSet(samplers.events());
        for_each_open_event(list, samplers, [&](const Fd& fd, const Event& event, int cpu) {
            if (event.role == Event::Role::handler_edge)
                hooks_.log_to(cpu, fd);
            else if (event.role == Event::Role::user && event.attr.sample_period > 0)
                hooks_.filter_samples(fd, sampler_of(event));
        });
    }

    void turn(bool on) override { hooks_.turn(on); }

    std::optional<int> source_of_record(size_t buffer, const Record& record) override {
        const RecordedEvent* event = events_.of_sample(record);
        if (event == nullptr)
            return std::nullopt;
        // An NMI's sample can come between another's source and that sample.
        std::vector<int>& announced = announced_[buffer];
        if (event->index != own_event_) {
            if (announced.empty())
                return std::nullopt;
            const int source = announced.back();
            announced.pop_back();
            return source;
        }

        decode_sample(record, *event, sample_);
        irq_call_record call{};
        std::memcpy(&call, sample_.raw.data(), std::min(sample_.raw.size(), sizeof(call)));
        const auto source = static_cast<int>(call.source);
        if (sample_.raw.size() >= offsetof(irq_call_record, counts))
            slow_calls_.push_back(
                span_of(source, buffer, call.start_ns, call.call, sample_.tid, sample_.time));
        else
            announced.push_back(source);
        return std::nullopt;
    }

    void forget(size_t buffer) override { announced_.erase(buffer); }
    std::map<int, CostPart> hook_cost() const override { return hooks_.cost(); }

private:
    BpfHooks::Sampler sampler_of(const Event& event) const {
        if (event.is_clock() || (!event.hardware.empty() && !has_nmis_))
            return BpfHooks::Sampler::irq;
        return event.hardware.empty() || has_vectors ? BpfHooks::Sampler::trap
                                                     : BpfHooks::Sampler::nmi;
    }

    const bool has_nmis_;
    BpfHooks hooks_;
    size_t own_event_ = 0;
    EventSet events_;
    Sample sample_;
    // By buffer: the sources of the samples that are about to come, the next last.
    std::map<size_t, std::vector<int>> announced_;
};

std::unique_ptr<HandlerSampling> open_bpf_sampling(HandlerChoice& choice,
                                                   const std::vector<Event>& events,
                                                   const SamplingNeeds& needs) {
    // A program on a tracepoint or a probe would filter it for every profiler.
    for (const Event& event : events) {
        // Without a PMU, cycles are yet to give way to a clock.
        if (!event.is_clock() && event.hardware.empty() && event.attr.type != PERF_TYPE_HARDWARE &&
            event.attr.type != PERF_TYPE_BREAKPOINT)
            throw BpfRefused(fmt::format("BPF cannot choose the samples of {}", event.name),
                             "it can those of a PMU, a clock or a breakpoint");
    }
    auto sampling = std::make_unique<BpfSampling>(choice.selection, needs);
    choice.has_whole_threads = sampling->has_whole_threads();
    return sampling;
}

}  // namespace

std::unique_ptr<HandlerSampling> open_handler_sampling(HandlerChoice& choice,
                                                       const std::vector<Event>& events,
                                                       const SamplingNeeds& needs) {
    if (choice.backend == IrqBackend::kernel)
        return std::make_unique<KernelSampling>(choice.selection, needs.slower_than);
    try {
        if (choice.backend == IrqBackend::bpf)
            return open_bpf_sampling(choice, events, needs);
    } catch (const BpfRefused& refusal) {
        choice.do_without_bpf(refusal);
    }
    if (needs.slower_than > 0 && choice.selection.has(SourceKind::thread))
        throw Error("tracepoints do not tell where a threaded handler's calls begin and end",
                    "use --slower-than with another method, or leave out the threads");
    choice.has_whole_threads = true;
    return std::make_unique<HandlerWindows>(choice.selection, needs);
}

}  // namespace perfx
