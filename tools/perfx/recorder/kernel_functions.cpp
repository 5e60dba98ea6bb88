// SPDX-License-Identifier: GPL-2.0
#include "recorder/kernel_functions.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/irq_sources.h"
#include "symbols/text_lines.h"

namespace perfx {
namespace {

struct NamesOfRole {
    FunctionRole role;
    // Separated by spaces. Each can have one *, for any text.
    std::string_view patterns;
};

// The first match counts. The names are those of every kernel since Linux 4.x, so most kernels
// have only some of them.
constexpr auto named_roles = std::to_array<NamesOfRole>({
    {FunctionRole::calls_irqs,
     "__handle_irq_event_percpu measure_handlers handle_percpu_devid_irq handle_fasteoi_nmi "
     "handle_percpu_devid_fasteoi_*"},
    {FunctionRole::leads_to_irqs, "handle_irq_event_percpu handle_irq_event"},
    {FunctionRole::calls_softirqs, "handle_softirqs __do_softirq do_current_softirqs"},
    {FunctionRole::calls_threads, "irq_thread_fn irq_forced_thread_fn handle_nested_irq"},
    {FunctionRole::vector,
     "__sysvec_* sysvec_* instr_sysvec_* fred_sysvec_* __spurious_interrupt spurious_interrupt "
     "smp_*_interrupt smp_x86_platform_ipi"},
    // A hook that is not listed here is taken for one that may call a handler, which loses nothing.
    {FunctionRole::own,
     "perf_irq_read* perf_irq_table_* perf_irq_open* perf_irq_close* perf_irq_finish* "
     "perf_irq_keep* perf_irq_enter* perf_irq_leave* perf_irq_suspend perf_irq_resume "
     "perf_irq_switch_* perf_irq_probe_* perf_irq_time_* *pmu_peek"},
    {FunctionRole::hook, "perf_irq_*"},
    {FunctionRole::perf_probe, "perf_trace_buf_* perf_trace_run_bpf_submit perf_tp_event*"},
    {FunctionRole::bpf_probe, "bpf_trace_run*"},
    {FunctionRole::foreign_probe, "bpf_prog_*"},
    // What the hooks call: clocks, counters, and the checks of a debugging kernel.
    {FunctionRole::support,
     "local_clock* sched_clock* *_sched_clock *pmu_read *_clock_event_read perf_swevent_read "
     "__srcu_read_* __rcu_read_* rcu_read_lock_* rcu_is_watching preempt_count_* "
     "preempt_schedule* lock_acquire lock_release lock_is_held_type lockdep_* debug_lockdep_* "
     "debug_smp_processor_id __this_cpu_preempt_check trace_hardirqs_* __asan_* __kasan_*"},
    // What the IRQ core does before and after a handler.
    {FunctionRole::support,
     "add_interrupt_randomness note_interrupt __irq_wake_thread irq_finalize_oneshot "
     "wake_threads_waitq wakeup_softirqd rcu_softirq_qs __local_bh_* _local_bh_enable "
     "_raw_spin_* __wake_up __cond_resched *_eoi_irq"},
    // Where another interrupt enters.
    {FunctionRole::support, "el1h_64_irq el1_irq asm_common_interrupt asm_sysvec_*"},
    {FunctionRole::thunk,
     "__x86_indirect_* *_return_thunk srso_*safe_ret __SCT__* __fentry__ _mcount"},
});

// Each of these is followed by the name of a tracepoint, or of its class.
constexpr auto probe_prefixes = std::to_array<NamesOfRole>({
    {FunctionRole::probe_loop, "__traceiter_"},
    {FunctionRole::perf_probe, "perf_trace_"},
    {FunctionRole::bpf_probe, "__bpf_trace_"},
    {FunctionRole::foreign_probe, "trace_event_raw_event_"},
});

bool fits_pattern(std::string_view name, std::string_view pattern) {
    const size_t star = pattern.find('*');
    if (star == std::string_view::npos)
        return name == pattern;
    return name.size() >= pattern.size() - 1 && name.starts_with(pattern.substr(0, star)) &&
           name.ends_with(pattern.substr(star + 1));
}

bool is_edge_tracepoint(std::string_view name) {
    if (name == "softirq" || name == "x86_irq_vector")
        return true;
    if (!name.ends_with("_entry") && !name.ends_with("_exit"))
        return false;
    const std::string_view subject = name.substr(0, name.rfind('_'));
    return subject == "irq_handler" || subject == "softirq" ||
           std::ranges::any_of(vectors(), [&](const Vector& vector) {
               return !subject.empty() && std::ranges::count(vector.tracepoints, subject) > 0;
           });
}

}  // namespace

FunctionRole role_of_function(std::string_view name) {
    name = name.substr(0, name.find('.'));
    // A BPF program's own name follows its tag.
    if (name.starts_with("bpf_prog_") && name.find("_perfx_") != std::string_view::npos)
        return FunctionRole::own;
    for (const auto& [role, prefix] : probe_prefixes) {
        if (name.starts_with(prefix) && is_edge_tracepoint(name.substr(prefix.size())))
            return role;
    }
    for (const auto& [role, patterns] : named_roles) {
        if (std::ranges::any_of(split(patterns, " "), [&](std::string_view pattern) {
                return fits_pattern(name, pattern);
            }))
            return role;
    }
    return FunctionRole::ordinary;
}

KernelFunctions::KernelFunctions(std::string kallsyms) : text_(std::move(kallsyms)) {
    // "ffffffffc0a01000 t ext4_read\t[ext4]"
    for (auto rest = std::string_view(text_).substr(0, UINT32_MAX); !rest.empty();) {
        std::string_view line = take_line(rest);
        const uint64_t start = take_hex_field(line).value_or(0);
        if (start == 0 || line.size() < 3 || std::string_view("tTwW").find(line[0]) == line.npos)
            continue;
        const std::string_view name = line.substr(2, line.find('\t', 2) - 2);
        entries_.push_back({start, static_cast<uint32_t>(name.data() - text_.data()),
                            static_cast<uint16_t>(name.size()), std::nullopt});
    }
    const auto unsorted = std::ranges::is_sorted_until(entries_, {}, &Entry::start);
    std::ranges::stable_sort(unsorted, entries_.end(), {}, &Entry::start);
    std::ranges::inplace_merge(entries_, unsorted, {}, &Entry::start);
}

std::string_view KernelFunctions::name_of(const Entry& entry) const {
    return std::string_view(text_).substr(entry.name, entry.name_size);
}

KernelFunctions::Entry* KernelFunctions::find(uint64_t address) {
    // The list has no sizes, and what follows a function may be code that was loaded since.
    constexpr uint64_t largest_function = 64 << 10, largest_program = 4 << 10;
    const auto next = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
    if (next == entries_.begin())
        return nullptr;
    Entry& entry = *std::prev(next);
    const uint64_t offset = address - entry.start;
    const bool is_inside = offset < largest_program ||
                           (offset < largest_function && !name_of(entry).starts_with("bpf_prog_"));
    return is_inside ? &entry : nullptr;
}

FunctionRole KernelFunctions::role_at(uint64_t address) {
    Entry* entry = find(address);
    if (entry == nullptr)
        return FunctionRole::ordinary;
    if (entry->role)
        return *entry->role;
    // A function can have several names, such as __do_softirq and __softirqentry_text_start.
    FunctionRole role = FunctionRole::ordinary;
    for (auto alias = std::ranges::lower_bound(entries_, entry->start, {}, &Entry::start);
         role == FunctionRole::ordinary && alias != entries_.end() && alias->start == entry->start;
         ++alias)
        role = role_of_function(name_of(*alias));
    entry->role = role;
    return role;
}

std::optional<uint64_t> KernelFunctions::start_of(uint64_t address) {
    const Entry* entry = find(address);
    return entry != nullptr ? std::optional(entry->start) : std::nullopt;
}

}  // namespace perfx
