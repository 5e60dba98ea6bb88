// SPDX-License-Identifier: GPL-2.0
#include "recorder/record_events.h"

#include <fmt/core.h>
#include <linux/perf_irq.h>
#include <unistd.h>

#include "base/not_provided.h"
#include "base/ranges.h"
#include "live/events/ibs.h"
#include "live/events/pmu.h"
#include "live/events/spe_event.h"
#include "live/irq/irq_sampling.h"
#include "recorder/record_cost.h"

namespace perfx {
namespace {

bool is_cycles(const Event& event) {
    // The upper half names one of a hybrid machine's PMUs.
    return event.attr.type == PERF_TYPE_HARDWARE &&
           (event.attr.config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_CPU_CYCLES;
}

Event clock_in_place_of(Event event) {
    event.attr.type = PERF_TYPE_SOFTWARE;
    event.attr.config = PERF_COUNT_SW_CPU_CLOCK;
    event.attr.precise_ip = 0;
    event.max_precise = false;
    event.cpus.reset();
    event.hardware.clear();
    event.name = fmt::format("cpu-clock{}", event.attr.exclude_kernel != 0 ? ":u"
                                            : event.attr.exclude_user != 0 ? ":k"
                                                                           : "");
    return event;
}

OwnProbes probes_of(IrqBackend backend) {
    return backend == IrqBackend::kernel       ? OwnProbes::none
           : backend == IrqBackend::tracepoint ? OwnProbes::perf
                                               : OwnProbes::bpf;
}

}  // namespace

SamplingSetup::SamplingSetup(const RecordConfig& config, const Target& target)
    : config_(config), chosen_(config.list) {
    if (!config.irqs.empty())
        choose_handlers(target.cpus);
    check_traces(chosen_, config.sampling);
    if (config.switching && is_traced())
        throw NotProvided("an Arm SPE trace cannot be cut into several files",
                          "record it in one, and limit that with --max-size");
    configure(target);
}

bool SamplingSetup::is_traced() const {
    return std::ranges::any_of(chosen_.events, &Event::spe);
}

void SamplingSetup::choose_handlers(const std::set<int>& cpus) {
    handlers = select_handlers(config_.irqs, Interrupts::now(), false);
    for (const Event& event : chosen_.events)
        check_irq_sampling_event(event, handlers->selection);
    notes = choose_irq_method(config_.irqs, *cpus.begin(), *handlers);

    const auto on_pmu = std::ranges::find_if(
        chosen_.events, [](const Event& event) { return !event.hardware.empty(); });
    // A patched kernel knows this itself.
    const bool has_nmis = handlers->backend == IrqBackend::kernel ||
                          on_pmu == chosen_.events.end() || !overflows_are_ordinary_irqs(*on_pmu);
    if (!has_nmis && !handlers->selection.is_interruptible())
        throw overflow_is_no_nmi(*on_pmu);
    method =
        open_handler_sampling(*handlers, chosen_.events, {cpus, has_nmis, config_.slower_than});

    if (!handlers->why_not_bpf.empty())
        notes.push_back("tracepoints serve, which cost far more than BPF: " +
                        handlers->why_not_bpf);
    if (handlers->backend == IrqBackend::tracepoint &&
        handlers->selection.contains(source_of(SourceKind::vector, PERF_IRQ_VECTOR_WORK)))
        notes.emplace_back("IWI gets no samples, as tracepoints do not tell where it ends");
    if (handlers->has_whole_threads && handlers->selection.has(SourceKind::thread))
        notes.emplace_back("on this kernel, a thread's samples are of the whole thread");
}

// :P on a core event is left alone: the core PMU can sample it, if less precisely.
void SamplingSetup::make_up_for_ibs() {
    const Pmus pmus;
    const auto needs_ibs = [&](const Event& event) {
        return is_for_ibs(event, pmus) && (!event.max_precise || event.hardware.empty());
    };
    filter = {};
    if (std::ranges::none_of(list.events, needs_ibs))
        return;
    const IbsSupport support = try_ibs(pmus);
    if (support.denial)
        throw Error(*support.denial);

    for (const EventGroup& group : list.groups) {
        bool has_ibs = false;
        for (const size_t member : group.members) {
            Event& event = list.events[member];
            has_ibs |= needs_ibs(event);
            if (needs_ibs(event) && !support.filters_levels)
                filter.take_over_levels(member, event);
        }
        if (!has_ibs || support.follows_threads ||
            (config_.watches_cpus() && !config_.watches_tasks()))
            continue;
        if (config_.per_thread || list.events[group.members[0]].reads_group)
            throw Error("this kernel's IBS cannot follow a thread",
                        "drop --per-thread and the S modifier, or boot Linux 6.2 or later");
        for (const size_t member : group.members)
            filter.take_over_threads(member);
        notes.emplace_back(
            "this kernel's IBS cannot follow a process, so whole CPUs are sampled, and other "
            "processes' samples are dropped");
    }
}

void SamplingSetup::configure(const Target& target) {
    list = chosen_;
    if (method)
        method->add_events(list);
    else
        make_up_for_ibs();
    // The first event can do the tracking if it is on wherever and whenever the workload runs.
    const Event& first = list.events[0];
    // That halves the descriptors of -p. The snapshot of shared pages needs its mappings earlier.
    const bool own_tracker = config_.watches_cpus() || !filter.on_whole_cpus().empty() ||
                             (config_.watches_tasks() && config_.samples(PERF_SAMPLE_PHYS_ADDR)) ||
                             config_.is_gated() || is_traced() ||
                             (first.cpus && Pmus().cores().size() > 1) || first.reads_group;
    SamplingOptions sampling = config_.sampling;
    sampling.varies_periods = handlers.has_value();
    // A handler's chain ends in the kernel.
    sampling.user_frames &= !handlers;
    sampling.ring_bytes = ring_bytes_;
    // A CPU's trace need not say whose its records are. The switches on that CPU do.
    if (is_traced() && (!config_.per_thread || sampling.switch_events)) {
        sampling.fields |= PERF_SAMPLE_CPU;
        sampling.switch_events = true;
    }
    for (const std::string& note :
         std::exchange(sampling_notes_, configure_sampling(list, sampling, target, own_tracker)))
        std::erase(notes, note);
    notes.insert(notes.end(), sampling_notes_.begin(), sampling_notes_.end());
    if (handlers) {
        method->adjust_events(list);
        refiner.emplace(list, probes_of(handlers->backend));
    }
    if (config_.max_cost)
        check_budget(list);
}

void SamplingSetup::open(const Target& target) {
    SamplerOptions how = {
        config_.ring_pages, config_.trace_pages, config_.per_thread, config_.is_gated(), {}};
    if (handlers && handlers->backend == IrqBackend::kernel)
        how.bound_to = handlers->selection;
    for (;;) {
        how.on_whole_cpus = filter.on_whole_cpus();
        if (samplers.emplace(list, target, how).unsupported().empty()) {
            if (!learn_the_rings_size())
                break;
            how.ring_pages = ring_bytes_ / static_cast<size_t>(getpagesize());
        } else if (!fall_back_to_a_clock()) {
            refuse();
        }
        configure(target);
    }
    if (method)
        method->connect(list, *samplers);
    std::set<int> untraced;
    for (const Samplers::Buffer& buffer : samplers->buffers()) {
        if (is_traced() && !buffer.has_trace && buffer.cpu >= 0 &&
            (target.cpus.empty() || target.cpus.contains(buffer.cpu)))
            untraced.insert(buffer.cpu);
    }
    if (!untraced.empty())
        notes.push_back(fmt::format("these CPUs have no such SPE PMU, and are not traced: {}",
                                    format_ranges(untraced)));

    for (size_t i = 0; i < chosen_.events.size(); i++) {
        if (list.events[i].attr.exclude_kernel > chosen_.events[i].attr.exclude_kernel)
            notes.emplace_back("the kernel is left out, as kernel.perf_event_paranoid is above 1");
        if (list.events[i].reads_group && target.inherit && !target.threads.empty())
            notes.emplace_back("with the S modifier, new threads and children are not sampled");
    }
}

// Only mapping them tells how much memory may be locked. Returns whether the events must change.
bool SamplingSetup::learn_the_rings_size() {
    const std::optional<Ring>& ring = samplers->buffers()[0].ring;
    if (ring_bytes_ != 0 || !ring)
        return false;
    ring_bytes_ = ring->size();
    return ring_bytes_ < ring_bytes_for_stacks(list);
}

bool SamplingSetup::fall_back_to_a_clock() {
    const auto& [index, why] = *samplers->unsupported().begin();
    if ((handlers && !handlers->selection.is_interruptible()) || index >= chosen_.events.size() ||
        !is_cycles(chosen_.events[index]))
        return false;
    notes.push_back(fmt::format("{}; sampling cpu-clock instead", why.what()));

    // Each kind of core has its own cycles, and one clock serves them all.
    EventList rest;
    bool has_clock = false;
    for (EventGroup group : chosen_.groups) {
        for (const size_t member : std::exchange(group.members, {})) {
            const Event& event = chosen_.events[member];
            const bool is_replaced = member == index || (is_cycles(event) && event.cpus);
            if (is_replaced && std::exchange(has_clock, true))
                continue;
            group.members.push_back(rest.events.size());
            rest.events.push_back(is_replaced ? clock_in_place_of(event) : event);
        }
        if (!group.members.empty())
            rest.groups.push_back(group);
    }
    chosen_ = std::move(rest);
    return true;
}

void SamplingSetup::refuse() const {
    const auto& [index, why] = *samplers->unsupported().begin();
    const Event& event = list.events[index];
    if (handlers && !handlers->selection.is_interruptible() && event.role == Event::Role::user &&
        event.attr.type != PERF_TYPE_TRACEPOINT && event.attr.type != PERF_TYPE_BREAKPOINT) {
        if (Pmus().cores().empty())
            throw Error(fmt::format("cannot sample {} inside a handler: this machine has no CPU "
                                    "PMU, and a timer's interrupt cannot enter one",
                                    event.name),
                        "measure the handler's time with `perfx stat --irq`, or give the virtual "
                        "machine a PMU");
        if (!event.hardware.empty() && overflows_are_ordinary_irqs(event))
            throw overflow_is_no_nmi(event);
    }
    throw Error(why);
}

}  // namespace perfx
