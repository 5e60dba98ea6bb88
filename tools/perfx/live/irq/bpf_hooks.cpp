// SPDX-License-Identifier: GPL-2.0
#include "live/irq/bpf_hooks.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <fmt/core.h>
#include <sys/user.h>
#include <utility>

#include "base/text.h"
#include "live/events/perf_fd.h"
#include "live/host/sysfs.h"
#include "live/irq/bpf_calibration.h"
#include "live/irq/bpf_steal.h"
#include "live/irq/irq_threads.h"
#include "live/irq/stand_in.h"

namespace perfx {
namespace {

#if defined(__x86_64__)
constexpr uint32_t second_argument = offsetof(user_regs_struct, rsi);
constexpr uint32_t function_result = offsetof(user_regs_struct, rax);
#elif defined(__aarch64__)
constexpr uint32_t second_argument = 8;
constexpr uint32_t function_result = 0;
#else
// Threads are measured whole here.
constexpr uint32_t second_argument = 0;
constexpr uint32_t function_result = 0;
#endif

// By BpfHooks::Sampler.
constexpr auto sample_filters =
    std::to_array<const char*>({"perfx_by_trap", "perfx_by_nmi", "perfx_by_irq"});

// The numbers of the possible CPUs can have gaps.
size_t cpu_number_limit() {
    const auto possible = read_cpu_list("/sys/devices/system/cpu/possible");
    if (!possible || possible->empty())
        throw BpfRefused("cannot tell which CPUs this machine can have", "mount sysfs");
    return static_cast<size_t>(*possible->rbegin()) + 1;
}

std::vector<Fd> open_thread_probes() {
    std::vector<Fd> probes;
    // The second exists only where handlers can be forced into threads.
    for (const char* function : {"irq_thread_fn", "irq_forced_thread_fn"}) {
        Fd entry = second_argument != 0 ? open_kprobe(function, false) : Fd();
        Fd exit = entry ? open_kprobe(function, true) : Fd();
        if (!exit)
            break;
        probes.push_back(std::move(entry));
        probes.push_back(std::move(exit));
    }
    return probes;
}

std::vector<std::array<uint64_t, HOOK_COUNT>> hits_of(std::span<const irq_cpu> states) {
    std::vector<std::array<uint64_t, HOOK_COUNT>> hits(states.size());
    for (size_t cpu = 0; cpu < states.size(); cpu++)
        std::ranges::copy(states[cpu].hits, hits[cpu].begin());
    return hits;
}

}  // namespace

Fd open_kprobe(const char* function, bool on_return) {
    const auto type =
        parse_unsigned(read_text(sysfs_path("bus/event_source/devices/kprobe/type")).value_or(""));
    if (!type)
        return {};
    Attr attr{};
    attr.type = static_cast<uint32_t>(*type);
    attr.config = on_return ? 1 : 0;
    attr.kprobe_func = reinterpret_cast<uintptr_t>(function);
    attr.disabled = 1;
    // Its program runs on every CPU all the same.
    return perf_open(attr, 0, -1, -1, 0);
}

BpfHooks::BpfHooks(BpfPlan plan, const Interrupts& interrupts) : plan_(std::move(plan)) {
    if (sizeof(void*) != sizeof(uint64_t))
        throw BpfRefused("the BPF method needs a 64-bit machine", "use --backend tracepoint");
    if (plan_.lanes.size() >= IRQ_LANES)
        throw BpfRefused(fmt::format("BPF can read at most {} counters", IRQ_LANES - 1),
                         "count fewer events");
    if (plan_.selection.has(SourceKind::thread))
        probes_ = open_thread_probes();
    configure();
    lay_out_rows(interrupts);
    choose_programs();

    const CalibrationTurn turn;
    object_.share_map("perfx_ledger_1");
    object_.load();
    fill_maps();
    prices_ = calibrate_bpf(*this);
    // The calibration's calls were charged to this task.
    take_tasks();
    watch(plan_.cpus);
    attach();
}

// The kernel waits for RCU if a tracepoint's first program goes before its others.
BpfHooks::~BpfHooks() {
    while (!links_.empty())
        links_.pop_back();
}

void BpfHooks::configure() {
    const IrqSelection& selection = plan_.selection;
    const IrqCounting& how = plan_.how;
    config_.lanes = static_cast<uint32_t>(plan_.lanes.size() + 1);
    config_.reads_clock = plan_.reads_clock ? 1 : 0;
    config_.histograms = !how.detail ? 0 : how.all_histograms ? config_.lanes : 1;
    config_.whole_kinds = (selection.all ? 1 << PERF_IRQ_KIND_HARD : 0) |
                          (selection.all_threads ? 1 << PERF_IRQ_KIND_THREAD : 0);
    config_.notes_raises = how.detail && selection.has(SourceKind::softirq) ? 1 : 0;
    config_.needs_own_counts = how.all_histograms || how.slower_than > 0 ? 1 : 0;
    config_.by_task = how.by_task ? 1 : 0;
    config_.whole_threads = selection.has(SourceKind::thread) && probes_.empty() ? 1 : 0;
    config_.argument_offset = second_argument;
    config_.result_offset = function_result;
    config_.slower_than = how.slower_than;
    for (size_t i = 0; i < plan_.lanes.size(); i++)
        config_.witness[i + 1] = plan_.lanes[i].witness;
    if (plan_.reads_clock)
        find_steal_time(config_);
    object_.set_constants(&config_, sizeof(config_));
}

// Memory follows what has fired on each CPU, with room for as much again and for what is new.
void BpfHooks::lay_out_rows(const Interrupts& interrupts) {
    const size_t for_what_is_new = config_.histograms > 0 ? 64 : 256;
    // A handler's thread has a row too.
    const size_t each = plan_.selection.has(SourceKind::thread) ? 2 : 1;
    std::map<int, size_t> fired;
    size_t handlers = 0;
    for (const auto& [number, irq] : interrupts.irqs) {
        handlers += irq.handlers.size();
        for (const auto& [cpu, count] : irq.counts)
            fired[cpu] += irq.handlers.size();
    }
    std::set<int> cpus = plan_.cpus;
    cpus.insert(plan_.spare_cpu);
    size_t total = 0;
    for (const int cpu : cpus) {
        const size_t listed = plan_.selection.numbers.size();
        const size_t wanted =
            (2 * each * fired[cpu] + std::max(for_what_is_new, 2 * listed)) * plan_.how.room;
        ranges_[cpu] = {total, IRQ_ROW_FREE + std::min<size_t>(wanted, IRQ_SLOTS / 2)};
        total += ranges_[cpu].second;
    }

    // No two CPUs share a cache line.
    constexpr size_t line = 128;
    row_size_ = sizeof(irq_row) + config_.lanes * sizeof(irq_figure) +
                size_t{config_.histograms} * PERF_IRQ_FINE_BUCKETS * sizeof(uint64_t);
    row_size_ = (row_size_ + line - 1) / line * line;
    object_.set_array("rows", total, row_size_);
    object_.set_array("marks", 1, sizeof(irq_marks));

    constexpr size_t most_tasks = 16384;
    const size_t possible = cpu_number_limit();
    object_.set_array("cpus", possible, sizeof(irq_cpu));
    object_.set_entries("events", possible * (config_.lanes + 1));
    object_.set_entries("call_log", possible);
    object_.set_entries("wanted", plan_.selection.numbers.size());
    object_.set_entries("threads", each > 1 ? handlers + for_what_is_new : 0);
    object_.set_entries("tasks", plan_.how.by_task ? most_tasks + 256 * plan_.cpus.size() : 0);
}

void BpfHooks::choose_programs() {
    const IrqSelection& selection = plan_.selection;
    const auto pair = [&](const std::string& entry, const std::string& exit, std::string_view at) {
        attachments_.emplace_back(exit, fmt::format("{}_exit", at));
        attachments_.emplace_back(entry, fmt::format("{}_entry", at));
    };
    // Whatever can interrupt a chosen source is measured too, so that it can be left out.
    const bool has_threads = selection.has(SourceKind::thread);
    const bool is_interrupted = has_threads || selection.has(SourceKind::softirq);
    if (is_interrupted || selection.has(SourceKind::irq))
        pair("perfx_hard_in", "perfx_hard_out", "irq_handler");
    if (is_interrupted)
        pair("perfx_soft_in", "perfx_soft_out", "softirq");
    for (int number = 0; number < std::ssize(vectors()) && has_vectors; number++) {
        const Vector& vector = vectors()[static_cast<size_t>(number)];
        for (const std::string_view name : vector.tracepoints) {
            if (!name.empty() && (selection.contains(source_of(SourceKind::vector, number)) ||
                                  (is_interrupted && vector.is_usual)))
                pair(fmt::format("perfx_vec{}_in", number), "perfx_vec_out", name);
        }
    }
    if (config_.notes_raises != 0)
        attachments_.emplace_back("perfx_raise", "softirq_raise");
    if (has_threads || (is_interrupted && is_real_time_kernel()))
        attachments_.emplace_back("perfx_switch", "sched_switch");

    for (const auto& [program, tracepoint] : attachments_)
        object_.use_program(program);
    for (const char* program : {"perfx_thread_in", "perfx_thread_out"}) {
        if (!probes_.empty())
            object_.use_program(program);
    }
    for (const char* program : sample_filters) {
        if (plan_.samples)
            object_.use_program(program);
    }
    for (int mark = 0; mark < IRQ_MARKS; mark++)
        object_.use_program(fmt::format("perfx_mark{}", mark));
}

void BpfHooks::fill_maps() {
    rows_ = object_.mapped("rows");
    states_ = {reinterpret_cast<irq_cpu*>(object_.mapped("cpus").data()), cpu_number_limit()};
    for (const int source : plan_.selection.numbers)
        object_.update("wanted", &source, &source);
    for (size_t i = 0; i < plan_.lanes.size(); i++) {
        for (const auto& [cpu, event] : plan_.lanes[i].events)
            set_event(cpu, i + 1, *event);
    }
}

void BpfHooks::set_event(int cpu, size_t lane, const Fd& event) const {
    const auto index = static_cast<uint32_t>(static_cast<size_t>(cpu) * (config_.lanes + 1) + lane);
    const int fd = event.get();
    object_.update("events", &index, &fd);
}

void BpfHooks::watch(const std::set<int>& cpus) {
    for (irq_cpu& state : states_) {
        state = {};
        state.prices = prices_.of_hooks;
        state.address_bits = UINT64_MAX;
    }
    for (const int cpu : cpus) {
        const auto [first, count] = ranges_.at(cpu);
        if (std::cmp_greater_equal(cpu, states_.size()))
            throw BpfRefused(fmt::format("this kernel cannot have a CPU {}", cpu),
                             "unset SYSFS_PATH");
        irq_cpu& state = states_[static_cast<size_t>(cpu)];
        state.first_event = static_cast<uint32_t>(cpu) * (config_.lanes + 1);
        state.first_row = static_cast<uint32_t>(first);
        state.row_count = static_cast<uint32_t>(count);
    }

    // Calibration has used no other CPU's rows.
    const auto [first, count] = ranges_.at(plan_.spare_cpu);
    std::ranges::fill(rows_.subspan(first * row_size_, count * row_size_), std::byte());
    for (const int cpu : cpus) {
        for (size_t i = 0; i < IRQ_ROW_FREE; i++) {
            const Row fixed = row(ranges_.at(cpu).first + i);
            const bool is_wanted = fixed.source == other_irqs
                                       ? i == IRQ_ROW_OTHER
                                       : plan_.selection.contains(fixed.source);
            fixed.totals->is_wanted = is_wanted ? 1 : 0;
        }
    }
}

void BpfHooks::attach() {
    std::set<std::string> in_place;
    for (const auto& [program, tracepoint] : attachments_) {
        if (Fd link = object_.attach(program, tracepoint)) {
            links_.push_back(std::move(link));
            in_place.insert(program);
        } else if (!program.starts_with("perfx_vec")) {
            throw BpfRefused("this kernel has no tracepoint " + tracepoint,
                             "build it with CONFIG_BPF_EVENTS");
        }
    }
    for (const int number : plan_.selection.numbers_of(SourceKind::vector)) {
        if (!in_place.contains(fmt::format("perfx_vec{}_in", number)))
            throw Error(fmt::format("this kernel has no tracepoint for {}",
                                    vectors()[static_cast<size_t>(number)].label),
                        "leave it out");
    }
    for (size_t i = probes_.size(); i-- > 0;)
        object_.attach(i % 2 == 0 ? "perfx_thread_in" : "perfx_thread_out", probes_[i]);
}

void BpfHooks::switch_hooks(bool on) {
    for (irq_cpu& state : states_)
        std::atomic_ref(state.is_on).store(on && state.row_count > 0 ? 1 : 0);
}

void BpfHooks::turn(bool on) {
    if (on && first_hits_.empty())
        first_hits_ = hits_of(states_);
    switch_hooks(on);
    last_hits_ = on ? decltype(last_hits_)() : hits_of(states_);
}

void BpfHooks::log_to(int cpu, const Fd& event) const {
    const int fd = event.get();
    object_.update("call_log", &cpu, &fd);
}

void BpfHooks::filter_samples(const Fd& event, Sampler sampler) const {
    object_.attach(sample_filters.at(static_cast<size_t>(sampler)), event);
}

std::string_view BpfHooks::Row::name() const {
    return text_before_nul(std::as_bytes(std::span(totals->name)));
}

BpfHooks::Row BpfHooks::row(size_t index) const {
    const auto range = std::ranges::find_if(
        ranges_, [&](const auto& one) { return index < one.second.first + one.second.second; });
    auto* totals = reinterpret_cast<irq_row*>(rows_.subspan(index * row_size_, row_size_).data());
    const auto place = static_cast<int>(index - range->second.first);
    const int source =
        place == IRQ_ROW_OTHER || place == IRQ_ROW_UNWANTED ? other_irqs
        : place < IRQ_ROW_VECTORS ? source_of(SourceKind::softirq, place - IRQ_ROW_SOFTIRQS)
        : place < IRQ_ROW_FREE    ? source_of(SourceKind::vector, place - IRQ_ROW_VECTORS)
                                  : static_cast<int>(totals->source);
    const std::span figures(reinterpret_cast<irq_figure*>(totals + 1), config_.lanes);
    return {range->first, source, totals, figures,
            std::span(reinterpret_cast<const uint64_t*>(figures.data() + figures.size()),
                      size_t{config_.histograms} * PERF_IRQ_FINE_BUCKETS)};
}

std::vector<BpfHooks::Row> BpfHooks::rows() const {
    std::vector<Row> found;
    for (size_t index = 0; index < rows_.size() / row_size_; index++) {
        auto* totals = reinterpret_cast<irq_row*>(&rows_[index * row_size_]);
        if (std::atomic_ref(totals->calls).load() > 0)
            found.push_back(row(index));
    }
    return found;
}

std::vector<std::pair<size_t, irq_task_time>> BpfHooks::take_tasks() {
    // From now on the hooks make new entries, and leave the old ones alone.
    const auto current = static_cast<uint32_t>(states_[0].task_epoch + 1);
    for (irq_cpu& state : states_)
        std::atomic_ref(state.task_epoch).store(current);
    std::vector<irq_task_key> keys;
    irq_task_key key{};
    for (bool more = object_.next_key("tasks", nullptr, &key); more;
         more = object_.next_key("tasks", &key, &key)) {
        if (key.epoch != current)
            keys.push_back(key);
    }
    std::vector<std::pair<size_t, irq_task_time>> tasks;
    for (const irq_task_key& old : keys) {
        if (irq_task_time time{}; object_.lookup("tasks", &old, &time))
            tasks.emplace_back(old.row, time);
        object_.erase("tasks", &old);
    }
    return tasks;
}

NotOwn BpfHooks::not_own(const Row& row, size_t lane) const {
    const auto kind = static_cast<size_t>(kind_of(row.source));
    const auto calls = static_cast<double>(row.totals->calls);
    const double measured = std::max(calls - static_cast<double>(row.figures[lane].missed), 0.0);
    const double others = lane == 0
                              ? static_cast<double>(row.totals->spent_ns)
                              : static_cast<double>(row.totals->spent_instructions) * measured /
                                    calls * std::ldexp(prices_.of_hooks.rate[lane], -IRQ_RATE_BITS);
    const double fixed =
        measured * std::ldexp(prices_.of_hooks.base[kind][lane], -IRQ_FRACTION_BITS) + others;
    return {static_cast<uint64_t>(std::llround(fixed)),
            static_cast<uint64_t>(std::llround(fixed * prices_.errors.at(kind).at(lane))),
            lane == 0 ? row.totals->stolen_ns : 0};
}

uint64_t BpfHooks::dropped_task_calls() const {
    uint64_t dropped = 0;
    for (const irq_cpu& state : states_)
        dropped += state.tasks_dropped;
    return dropped;
}

std::map<int, CostPart> BpfHooks::cost() const {
    const auto hits = last_hits_.empty() ? hits_of(states_) : last_hits_;
    std::map<int, CostPart> costs;
    const auto add = [&](int cpu, uint64_t calls, uint64_t runs, double each) {
        if (runs > 0)
            costs[cpu] += {calls, 0, static_cast<uint64_t>(static_cast<double>(runs) * each)};
    };
    for (size_t cpu = 0; cpu < first_hits_.size(); cpu++) {
        for (size_t hook = 0; hook < HOOK_COUNT; hook++)
            add(static_cast<int>(cpu), 0, hits[cpu].at(hook) - first_hits_[cpu].at(hook),
                prices_.costs.at(hook));
    }
    // By kind. The hook of the exit follows each.
    constexpr auto entries = std::to_array<size_t>(
        {HOOK_HARD_ENTRY, HOOK_SOFTIRQ_ENTRY, HOOK_THREAD_ENTRY, HOOK_VECTOR_ENTRY});
    for (const Row& one : rows()) {
        const size_t entry = entries.at(static_cast<size_t>(kind_of(one.source)));
        add(one.cpu, one.totals->calls, one.totals->calls,
            prices_.costs.at(entry) + prices_.costs.at(entry + 1));
    }
    return costs;
}

}  // namespace perfx
