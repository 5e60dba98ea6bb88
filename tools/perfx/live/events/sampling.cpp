// SPDX-License-Identifier: GPL-2.0
#include "live/events/sampling.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <fmt/core.h>

#include "base/not_provided.h"
#include "base/text.h"
#include "live/events/event_terms.h"
#include "live/events/perf_fd.h"
#include "live/events/required_leaders.h"
#include "live/events/spe_event.h"
#include "model/timed_access.h"

namespace perfx {
namespace {

constexpr uint64_t default_frequency = 4000;
// These are taken in virtual machines, where a timer's interrupt can cost 15 microseconds.
constexpr uint64_t frequency_for_accesses = 2000;
constexpr uint64_t always = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

// Only these have more than one latency to report.
#if defined(__x86_64__) || defined(__i386__) || defined(__powerpc__)
constexpr bool has_several_weights = true;
#else
constexpr bool has_several_weights = false;
#endif

Event dummy_event() {
    Event event;
    event.name = "dummy:u";
    event.attr.type = PERF_TYPE_SOFTWARE;
    event.attr.config = PERF_COUNT_SW_DUMMY;
    event.attr.exclude_kernel = event.attr.exclude_hv = 1;
    event.levels_chosen = true;
    return event;
}

// Any other failure is left for the real event to meet, and to explain.
template <typename Ask>
bool kernel_takes(const Ask& ask) {
    Attr attr = dummy_event().attr;
    attr.disabled = 1;
    ask(attr);
    return perf_open(attr, 0, -1, -1, 0) || errno != EINVAL;
}

uint64_t sysctl(std::string_view name, uint64_t otherwise) {
    return parse_unsigned(read_text(fmt::format("/proc/sys/kernel/{}", name)).value_or(""))
        .value_or(otherwise);
}

std::optional<uint64_t> setting(const Event& event, const std::string& term, uint64_t most) {
    const auto found = event.settings.find(term);
    if (found == event.settings.end())
        return std::nullopt;
    const auto value = parse_decimal_or_hex(found->second);
    if (!value || *value == 0 || *value > most)
        throw UsageError(fmt::format("{} in {} cannot be \"{}\"", term, event.name, found->second),
                         fmt::format("give a whole number from 1 to {}", most));
    return value;
}

class Configurer {
public:
    Configurer(EventList& list, const SamplingOptions& options, const Target& target)
        : list_(list),
          options_(options),
          fields_(options.fields | always),
          whole_cpus_(target.threads.empty() ? target.cpus.size() : 0) {
        if (!target.cpus.empty())
            fields_ |= PERF_SAMPLE_CPU;
        if (has_several_weights && (fields_ & PERF_SAMPLE_WEIGHT) != 0 &&
            kernel_takes([](Attr& attr) { attr.sample_type = PERF_SAMPLE_WEIGHT_STRUCT; }))
            fields_ ^= PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT;
        if ((fields_ & PERF_SAMPLE_CGROUP) != 0 &&
            !kernel_takes([](Attr& attr) { attr.sample_type = PERF_SAMPLE_CGROUP; }))
            throw Error("this kernel cannot tell a sample's cgroup",
                        "drop --all-cgroups, or use Linux 5.7 or later with CONFIG_CGROUP_PERF");
        if (const uint64_t sizes =
                fields_ & (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE);
            sizes != 0 && !kernel_takes([&](Attr& attr) { attr.sample_type = sizes; }))
            throw Error("this kernel cannot sample page sizes",
                        "drop --data-page-size and --code-page-size, or use Linux 5.11 or later");
    }

    std::vector<std::string> configure(bool own_tracker) {
        if (own_tracker) {
            list_.groups.push_back({.members = {list_.events.size()}});
            list_.events.emplace_back(dummy_event()).role = Event::Role::tracker;
        }
        // The refine stage adds an event of its own to timed accesses.
        if (list_.events.size() > 1 || list_.events[0].reads_group || options_.times_accesses)
            fields_ |= PERF_SAMPLE_IDENTIFIER;
        const bool counts_losses =
            kernel_takes([](Attr& attr) { attr.read_format = PERF_FORMAT_LOST; });
        for (Event& event : list_.events) {
            event.attr.sample_type = fields_;
            event.attr.sample_id_all = 1;
            event.attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
            event.attr.read_format |= counts_losses ? PERF_FORMAT_LOST : 0;
            event.attr.use_clockid = options_.clock.has_value();
            event.attr.clockid = options_.clock.value_or(0);
            if (event.role == Event::Role::user)
                set_own(event);
            else
                set_helper(event);
        }
        for (const EventGroup& group : list_.groups)
            set_group(group);
        std::erase_if(stack_events_,
                      [](const StackEvent& one) { return one.attr->sample_period == 0; });
        for (std::string& note : fit_stack_copies(stack_events_, whole_cpus_, options_.ring_bytes))
            notes_.insert(std::move(note));
        wake_early_for_stacks();
        track((own_tracker ? list_.events.back() : list_.events.front()).attr);
        return {notes_.begin(), notes_.end()};
    }

private:
    static void set_helper(Event& event) {
        Attr& attr = event.attr;
        attr.sample_period = 1;
        attr.sample_type &= ~uint64_t{PERF_SAMPLE_RAW};
        if (event.role == Event::Role::handler_edge)
            attr.sample_type = (attr.sample_type & (always | PERF_SAMPLE_IDENTIFIER)) |
                               PERF_SAMPLE_CPU | PERF_SAMPLE_RAW;
    }

    void set_own(Event& event) {
        if (event.tool != ToolEvent::none)
            throw UsageError(fmt::format("{} cannot be sampled: it has no counter", event.name),
                             "sample time with -e cpu-clock");
        for (const char* term : {"branch_type", "overwrite", "nr"}) {
            if (event.settings.contains(term))
                throw NotProvided(fmt::format("the term {} is not provided", term));
        }
        if (event.spe) {
            set_trace(event);
            return;
        }
        if (event.attr.type == PERF_TYPE_TRACEPOINT)
            event.attr.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
        const bool times_accesses =
            options_.times_accesses && can_time_accesses(event.attr) && !event.max_precise;
        set_rate(event, times_accesses ? frequency_for_accesses : default_frequency);
        const CallGraphMode mode = set_call_chain(event);
        if (times_accesses)
            ask_for_registers(options_.reads_kernel_code, event.attr);
        if (event.attr.sample_stack_user != 0)
            stack_events_.push_back({&event.attr, mode,
                                     options_.frequency || event.settings.contains("freq"),
                                     times_accesses});
        keep_registers(event.attr);
        event.attr.inherit_stat = options_.counts_threads;

        if ((fields_ & PERF_SAMPLE_PHYS_ADDR) != 0 && event.is_software(PERF_COUNT_SW_PAGE_FAULTS))
            notes_.insert(
                "page-faults fires before the page exists, so it has no physical "
                "address; minor-faults and major-faults do");
        if ((fields_ & PERF_SAMPLE_PHYS_ADDR) != 0 && event.is_clock() && !times_accesses)
            notes_.insert(
                fmt::format("{} has no data address, and so no physical one; "
                            "`perfx mem record` picks events that do",
                            event.name));
    }

    void keep_registers(Attr& attr) const {
        if ((options_.user_registers | options_.interrupt_registers) == 0)
            return;
        if (attr.sample_stack_user != 0)
            throw UsageError(
                "registers cannot be kept in samples whose stacks are unwound or whose accesses "
                "are timed",
                "use `perfx record`, and --call-graph fp in place of -g");
        attr.sample_regs_user |= options_.user_registers;
        attr.sample_regs_intr |= options_.interrupt_registers;
        attr.sample_type |= (attr.sample_regs_user != 0 ? PERF_SAMPLE_REGS_USER : 0) |
                            (attr.sample_regs_intr != 0 ? PERF_SAMPLE_REGS_INTR : 0);
    }

    void set_trace(Event& event) {
        const auto period = setting(event, "period", INT64_MAX);
        if (options_.frequency && !period)
            notes_.insert("-F does not apply to Arm SPE; its term period sets its interval");
        for (std::string& note : configure_spe(event, period ? period : options_.period))
            notes_.insert(std::move(note));
    }

    // An event's own terms win over the options.
    void set_rate(Event& event, uint64_t usual_frequency) {
        auto period = setting(event, "period", INT64_MAX);
        auto frequency = setting(event, "freq", INT64_MAX);
        if (period && frequency)
            throw UsageError(fmt::format("{} has both a period and a frequency", event.name),
                             "choose one");
        if (!period && !frequency) {
            period = options_.period;
            frequency = options_.frequency;
        }
        if (!period && !frequency)
            period = setting(event, default_period_setting, INT64_MAX);
        Attr& attr = event.attr;
        const bool is_each_of_interest =
            attr.type == PERF_TYPE_TRACEPOINT || attr.type == PERF_TYPE_BREAKPOINT;
        if (!period && !frequency && is_each_of_interest)
            period = 1;

        attr.freq = !period;
        attr.sample_period = period ? *period : allowed(frequency.value_or(usual_frequency));
        // With a period in its samples, a software event ignores the one that was asked for.
        if (!period || (attr.type == PERF_TYPE_TRACEPOINT && *period == 1) ||
            (options_.varies_periods && can_vary_period(event)))
            attr.sample_type |= PERF_SAMPLE_PERIOD;
    }

    uint64_t allowed(uint64_t frequency) {
        if (frequency <= max_frequency_)
            return frequency;
        const std::string cause =
            fmt::format("{} Hz is above kernel.perf_event_max_sample_rate", frequency);
        if (options_.strict_frequency)
            throw Error(fmt::format("{}, which is {}", cause, max_frequency_),
                        "use -F max, or raise that sysctl");
        notes_.insert(fmt::format("{}, so sampling is at {} Hz", cause, max_frequency_));
        return max_frequency_;
    }

    CallGraphMode set_call_chain(Event& event) {
        Attr& attr = event.attr;
        CallGraphMode mode = options_.call_graph;
        if (const auto own = event.settings.find("call-graph"); own != event.settings.end()) {
            attr.sample_type &= ~uint64_t{PERF_SAMPLE_CALLCHAIN};
            if (own->second == "no")
                return mode;
            attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
            const CallGraphMode named = parse_call_graph(own->second);
            mode = {named.method, named.most_frames != 0 ? named.most_frames : mode.most_frames,
                    named.stack_bytes != 0 ? named.stack_bytes : mode.stack_bytes};
        }
        if (const auto size = event.settings.find("stack-size"); size != event.settings.end())
            mode.stack_bytes = parse_stack_size(size->second);
        if ((attr.sample_type & PERF_SAMPLE_CALLCHAIN) == 0)
            return mode;
        attr.exclude_callchain_kernel = !options_.kernel_frames;
        // The kernel refuses to walk a user's stack from the function tracer.
        attr.exclude_callchain_user =
            !options_.user_frames || event.tracepoint == "ftrace:function";
        attr.sample_max_stack = static_cast<uint16_t>(
            setting(event, "max-stack", UINT16_MAX).value_or(mode.most_frames));
        if (const uint16_t limit = max_frames(); attr.sample_max_stack > limit)
            throw Error(fmt::format("call chains have at most {} frames here, not {}", limit,
                                    attr.sample_max_stack),
                        "ask for fewer, or raise the sysctl kernel.perf_event_max_stack");
        if (attr.exclude_callchain_user == 0)
            ask_for_user_state(mode, attr);
        return mode;
    }

    // The members that could sample. The others are made to count only.
    std::vector<size_t> leave_out_counters(const EventGroup& group) {
        if (group.members.size() == 1)
            return group.members;
        const Pmus pmus;
        const bool has_idle_leader = has_required_leader(list_, group, pmus);
        const bool reads_group = list_.events[group.members[0]].reads_group;
        std::vector<size_t> samplers;
        for (const size_t member : group.members) {
            Event& event = list_.events[member];
            const bool is_metric = is_topdown_metric(event, pmus);
            if (is_metric && !reads_group)
                throw cannot_sample_topdown();
            if (!is_metric && !(has_idle_leader && member == group.members[0])) {
                samplers.push_back(member);
                continue;
            }
            // At the highest precision, mem-loads-aux would take the one counter of mem-stores.
            event.attr.sample_period = event.attr.freq = event.attr.precise_ip = 0;
            event.max_precise = false;
        }
        if (samplers.empty())
            throw cannot_sample_topdown();
        return samplers;
    }

    static UsageError cannot_sample_topdown() {
        return UsageError("topdown events can be counted, but not sampled",
                          "use `perfx stat`, or read them at another event's samples, as in "
                          "-e '{cycles,topdown-retiring}:S'");
    }

    // With :S only the first member that can samples, and each sample holds the group's counts.
    void set_group(const EventGroup& group) {
        const size_t sampler = leave_out_counters(group)[0];
        if (!list_.events[group.members[0]].reads_group)
            return;
        for (const size_t member : group.members) {
            Attr& attr = list_.events[member].attr;
            attr.sample_type = list_.events[sampler].attr.sample_type | PERF_SAMPLE_READ;
            attr.sample_regs_user = list_.events[sampler].attr.sample_regs_user;
            attr.sample_regs_intr = list_.events[sampler].attr.sample_regs_intr;
            attr.read_format |= PERF_FORMAT_ID | (group.members.size() > 1 ? PERF_FORMAT_GROUP : 0);
            if (member != sampler)
                attr.sample_period = attr.freq = 0;
        }
    }

    // By default the kernel waits until a ring is half full, which leaves only the other half to
    // spare.
    void wake_early_for_stacks() {
        constexpr size_t most_bytes = 2 << 20, smallest_usual_ring = 512 << 10;
        const size_t wanted = ring_bytes_for_stacks(list_);
        const size_t ring =
            options_.ring_bytes != 0 ? options_.ring_bytes : std::max(wanted, smallest_usual_ring);
        for (Event& event : list_.events) {
            event.attr.watermark = wanted != 0;
            event.attr.wakeup_watermark =
                static_cast<uint32_t>(wanted != 0 ? std::min(ring / 8, most_bytes) : 0);
        }
    }

    void track(Attr& attr) const {
        attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = 1;
        attr.mmap_data = any_samples(list_, PERF_SAMPLE_ADDR);
        attr.context_switch = options_.switch_events;
        attr.cgroup = (fields_ & PERF_SAMPLE_CGROUP) != 0;
        attr.ksymbol = kernel_takes([](Attr& trial) { trial.ksymbol = 1; });
        // The recorder reads build ids itself. Many kernels let one event's attr.build_id leak a
        // flag into other profilers' records, and perf can crash on those.
    }

    EventList& list_;
    const SamplingOptions& options_;
    uint64_t fields_;
    const size_t whole_cpus_;
    std::vector<StackEvent> stack_events_;
    const uint64_t max_frequency_ = max_frequency();
    std::set<std::string> notes_;
};

}  // namespace

uint64_t max_frequency() {
    return sysctl("perf_event_max_sample_rate", default_frequency);
}

uint16_t max_frames() {
    return static_cast<uint16_t>(
        std::min<uint64_t>(sysctl("perf_event_max_stack", UINT16_MAX), UINT16_MAX));
}

bool can_vary_period(const Event& event) {
    constexpr uint64_t shortest_varied = 16;
    const Attr& attr = event.attr;
    return event.role == Event::Role::user && (event.is_clock() || !event.hardware.empty()) &&
           attr.sample_period >= (attr.freq != 0 ? 1 : shortest_varied);
}

std::vector<std::string> configure_sampling(EventList& list, const SamplingOptions& options,
                                            const Target& target, bool own_tracker) {
    return Configurer(list, options, target).configure(own_tracker);
}

bool any_samples(const EventList& list, uint64_t field) {
    return std::ranges::any_of(
        list.events, [&](const Event& event) { return (event.attr.sample_type & field) != 0; });
}

size_t sample_time_offset(const Attr& attr) {
    return (attr.sample_type & PERF_SAMPLE_IDENTIFIER) != 0 ? 32 : 24;
}

size_t sample_period_offset(const Attr& attr) {
    constexpr uint64_t before = PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    return sample_time_offset(attr) +
           8 * static_cast<size_t>(std::popcount(attr.sample_type & before));
}

}  // namespace perfx
