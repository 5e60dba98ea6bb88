// SPDX-License-Identifier: GPL-2.0
#include "live/doctor/abilities.h"

#include <algorithm>
#include <array>
#include <bit>
#include <fmt/core.h>
#include <fstream>
#include <linux/perf_irq.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/privilege.h"
#include "live/cost/overhead.h"
#include "live/events/event_parser.h"
#include "live/events/ibs.h"
#include "live/events/mem_events.h"
#include "live/events/perf_fd.h"
#include "live/events/ring.h"
#include "live/events/stack_copies.h"
#include "live/host/own_cpus.h"
#include "live/host/pci.h"
#include "live/host/sysfs.h"
#include "live/iommu/dma_events.h"
#include "live/iommu/iommu_counters.h"
#include "live/iommu/iommu_events.h"
#include "live/irq/bpf_hooks.h"
#include "live/irq/handler_edges.h"
#include "live/irq/irq_counters.h"
#include "live/irq/irq_sampling.h"
#include "live/irq/kernel_probe.h"

namespace perfx {
namespace {

using Status = Verdict::Status;

std::string patch_for(std::string_view option) {
    return fmt::format("boot a kernel with perfx's patches{}{}; see perfx-install(7)",
                       option.empty() ? "" : " and CONFIG_", option);
}

EventList parsed(std::string_view text) {
    EventList list;
    EventParser().parse(text, list);
    return list;
}

int some_cpu() {
    return *online_cpus().begin();
}

CounterScope this_thread() {
    return {.thread = gettid()};
}

// None of them is enabled. With `fields`, they sample. Throws the reason if any is refused.
std::vector<OpenGroup> try_to_open(EventList list, CounterScope scope, uint64_t fields = 0,
                                   std::optional<uint32_t> irq_source = {}) {
    for (Event& event : list.events) {
        event.attr.sample_type = fields;
        // A multiple of 16, as IBS needs.
        if (fields != 0 && event.attr.sample_period == 0)
            event.attr.sample_period = 1 << 20;
    }
    Opener opener(list);
    std::vector<OpenGroup> opened;
    for (const EventGroup& group : list.groups)
        std::ranges::move(opener.open(group, scope, {.irq_source = irq_source}),
                          std::back_inserter(opened));
    if (const auto refused = opener.unsupported(); !refused.empty())
        throw Error(refused.begin()->second);
    return opened;
}

Verdict lesser(std::string method, std::string_view what, const Error& error) {
    return {Status::limited, std::move(method), fmt::format("{}; {}", what, error.what()),
            error.hint()};
}

Verdict counting() {
    try_to_open(parsed("cpu-clock"), this_thread());
    if (Pmus().cores().empty())
        return {Status::limited, "software",
                "time, faults and tracepoints, but no cycles or cache misses: this machine has no "
                "CPU PMU",
                "in a virtual machine, have the hypervisor pass the PMU through"};
    try {
        try_to_open(parsed("cycles"), this_thread(), PERF_SAMPLE_IP);
    } catch (const Error& error) {
        return lesser("software", "software events only", error);
    }
    return {Status::works, "pmu", "with the CPU's PMU"};
}

Verdict whole_cpus() {
    try_to_open(parsed("cpu-clock"), {.cpu = some_cpu()});
    return {Status::works, "perf_event", "every process, and the kernel"};
}

Verdict kernel_symbols() {
    std::ifstream file("/proc/kallsyms");
    if (!file)
        throw Error("there is no /proc/kallsyms", "build the kernel with CONFIG_KALLSYMS");
    // The first few can be per-CPU offsets, from 0.
    std::string line;
    for (int tries = 0; tries < 100 && std::getline(file, line); tries++) {
        if (line.find_first_not_of('0') != line.find(' '))
            return {Status::works, "kallsyms", "from /proc/kallsyms"};
    }
    throw Error("/proc/kallsyms hides its addresses from this user",
                as_root() +
                    ", or allow it: sysctl kernel.kptr_restrict=0 "
                    "kernel.perf_event_paranoid=1");
}

// Throws if no method may be used.
Verdict method_for(const IrqSelection& selection) {
    if (kernel_has_irq_events(some_cpu(), selection))
        return {Status::works, std::string(name_of(IrqBackend::kernel)),
                "with the kernel's IRQ-bound events"};
    try {
        const BpfHooks hooks(
            {.selection = selection, .cpus = {some_cpu()}, .spare_cpu = calibration_cpu({})},
            Interrupts::now());
        if (hooks.config().whole_threads == 0)
            return {Status::works, std::string(name_of(IrqBackend::bpf)), "with BPF"};
        return lesser(std::string(name_of(IrqBackend::bpf)),
                      "with BPF, but a thread only as a whole",
                      Error("threaded handlers cannot be probed",
                            "boot a kernel with CONFIG_KPROBE_EVENTS, or with perfx's patches"));
    } catch (const BpfRefused& refusal) {
        const HandlerEdges edges(Tracefs(), selection, {});
        try_to_open({{edges.events().at(0)}, {{{0}}}}, {.cpu = some_cpu()}, PERF_SAMPLE_RAW);
        return lesser(std::string(name_of(IrqBackend::tracepoint)),
                      "with tracepoints, which add far more to each interrupt", refusal);
    }
}

Verdict hard_irq_method() {
    return method_for({.all = true, .numbers = {}});
}

Verdict softirq_method() {
    return method_for({.numbers = {source_of(SourceKind::softirq, 1)}, .all_threads = true});
}

template <Verdict (*method)()>
Verdict or_else_calls() {
    try {
        return method();
    } catch (const Error& error) {
        return lesser("procfs", "only irqtop's numbers of calls", error);
    }
}

Verdict irq_sampling() {
    Verdict verdict = hard_irq_method();
    const std::string_view others =
        "in softirqs and threads, but in hard handlers only on tracepoints and breakpoints";
    if (Pmus().cores().empty())
        return lesser(verdict.method, others,
                      Error("this machine has no CPU PMU",
                            "measure a hard handler's time with `perfx stat --irq`"));
    const EventList cycles = parsed("cycles");
    try {
        if (verdict.method == name_of(IrqBackend::kernel)) {
            try_to_open(cycles, {.cpu = some_cpu()}, PERF_SAMPLE_IP, PERF_IRQ_ALL);
            return verdict;
        }
    } catch (const Error& error) {
        verdict = lesser(verdict.method, others, error);
    }
    if (overflows_are_ordinary_irqs(cycles.events[0]))
        return lesser(verdict.method, others, overflow_is_no_nmi(cycles.events[0]));
    return verdict;
}

// Reading fresh memory maps the zero page, which only the walk of the page tables translates.
bool translates_the_zero_page(const Fd& faults) {
    Ring ring(faults, 1);
    void* const page = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        throw std::bad_alloc();
    perf_control(faults, PERF_EVENT_IOC_ENABLE);
    std::ignore = char{*static_cast<volatile char*>(page)};
    perf_control(faults, PERF_EVENT_IOC_DISABLE);
    munmap(page, 1);

    bool is_translated = false;
    ring.drain([&](uint32_t type, Bytes body) {
        ByteReader sample(body);
        if (type == PERF_RECORD_SAMPLE && sample.read<uint64_t>() == std::bit_cast<uintptr_t>(page))
            is_translated = sample.read<uint64_t>() != 0;
    });
    return is_translated;
}

Verdict physical_addresses() {
    EventList faults = parsed("minor-faults");
    faults.events.at(0).attr.sample_period = 1;
    const auto groups =
        try_to_open(std::move(faults), this_thread(), PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR);
    if (translates_the_zero_page(groups.at(0).fds.at(0)))
        return {Status::works, "page-tables", "of any mapped memory, the kernel's too"};
    return {Status::limited, "look-up",
            "of ordinary user memory and the kernel's direct map, but not of modules, vmalloc or "
            "devices",
            "on arm64 or x86-64, " + patch_for("")};
}

// Such a PMU can be bound to some CPUs, and IBS to no thread.
void try_memory_events(std::string_view text, bool follows_threads = true) {
    const EventList list = parsed(text);
    const auto& cpus = list.events.at(0).cpus;
    const int cpu = cpus && !cpus->empty() ? *cpus->begin() : some_cpu();
    try_to_open(list, {.thread = follows_threads ? gettid() : -1, .cpu = cpu}, PERF_SAMPLE_IP);
}

Verdict memory_accesses() {
    const Pmus pmus;
    try_to_open(parsed("minor-faults"), this_thread(), PERF_SAMPLE_ADDR);
    const auto without_hardware = [](const Error& cause) {
        if (!can_refine_registers())
            return lesser("page-faults", "mem sees only first touches of pages, and c2c nothing",
                          cause);
        return lesser("registers",
                      "mem and c2c have addresses and the time spent there, but no cache levels or "
                      "latencies",
                      cause);
    };
    const auto chosen = choose_mem_events(pmus, {});
    if (!chosen)
        return without_hardware(Error(why_no_mem_events(pmus),
                                      "for those, record on a machine with Intel PEBS, AMD IBS or "
                                      "Arm SPE; its recordings can be read here"));
    if (const std::optional<Error> obstacle = why_ibs_shows_no_accesses(pmus))
        return without_hardware(*obstacle);
    for (const std::string& event : chosen->events)
        try_memory_events(event, try_ibs(pmus).follows_threads);
    if (const std::optional<Error> obstacle = why_ibs_shows_no_hitm(pmus))
        return lesser("hardware", "mem with AMD IBS, and c2c from the sampled registers",
                      *obstacle);
    return {Status::works, "hardware", "with " + chosen->hardware};
}

Verdict spe() {
    const Pmus pmus;
    const auto pmu = std::ranges::find_if(pmus.all(), &Pmu::is_spe);
    if (pmu == pmus.all().end())
        throw Error(why_no_spe(),
                    "record on an Arm server that shows SPE; its recordings can be "
                    "read here");
    try_memory_events(pmu->name + "//");
    return {Status::works, "spe", "with " + pmu->name};
}

Verdict iommu_counters() {
    const Pmus pmus;
    const auto pmu = std::ranges::find_if(pmus.all(), is_iommu_pmu, &Pmu::name);
    if (pmu != pmus.all().end()) {
        const IommuCounters counters(*pmu, std::chrono::seconds(1));
        if (iommu_counter_count(pmu->name))
            return {Status::works, "amd_iommu", "with AMD's counters"};
        return {Status::limited, "amd_iommu",
                "with AMD's counters, whose driver here miscounts when it is read while running; "
                "perfx stops them for each reading",
                patch_for("")};
    }
    const std::vector<Iommu> iommus = find_iommus();
    if (iommus.empty())
        throw Error("this machine has no IOMMU, or it is off",
                    "turn it on in the firmware, and take iommu=off off the kernel's command line");
    throw Error(iommus[0].is_amd ? "this AMD IOMMU has no counters"
                                 : "only the counters of AMD's IOMMUs are read",
                "go by each device's DMA mappings, which iommutop shows without them");
}

Verdict dma_mappings() {
    if (!DmaEvents(false).has_maps())
        throw Error("this kernel has no dma tracepoints", "boot Linux 6.12 or later");
    return {Status::works, "tracepoint", "with the dma tracepoints"};
}

Verdict own_cost() {
    const auto groups = try_to_open(parsed("cpu-clock"), this_thread(), PERF_SAMPLE_IP);
    if (ask_for_overhead(groups.at(0).fds.at(0)))
        return {Status::works, "measured", "measured by the kernel"};
    return {Status::limited, "estimated", "estimated, from a short trial of each event",
            patch_for("PERF_OVERHEAD")};
}

struct Trial {
    std::string_view name, title, commands;
    // Throws if the feature is unavailable.
    Verdict (*run)();
};

constexpr auto trials = std::to_array<Trial>({
    {"events", "Counting and sampling", "stat, record", counting},
    {"system-wide", "Whole CPUs", "stat -a, record -a", whole_cpus},
    {"kernel-symbols", "The kernel's symbols", "record, report", kernel_symbols},
    {"irq-counting", "Interrupt handlers' cost", "stat -I, irqtop", or_else_calls<hard_irq_method>},
    {"softirq-counting", "Softirqs' and IRQ threads' cost", "stat -I, irqtop",
     or_else_calls<softirq_method>},
    {"irq-sampling", "Samples inside handlers", "record -I", irq_sampling},
    {"physical-addresses", "Physical addresses", "mem --phys-addr", physical_addresses},
    {"memory-accesses", "Loads and stores", "mem record, c2c record", memory_accesses},
    {"spe", "Arm SPE", "record -e arm_spe//", spe},
    {"iommu-counters", "IOMMU load by device", "iommutop, stat --device", iommu_counters},
    {"dma-mappings", "DMA mappings by device", "iommutop", dma_mappings},
    {"cost", "The cost of measuring", "record --cost, stat --cost", own_cost},
});

Verdict verdict_of(const Trial& trial) {
    try {
        return trial.run();
    } catch (const Error& error) {
        return {Status::unavailable, "", error.what(), error.hint()};
    }
}

}  // namespace

std::vector<Ability> try_abilities() {
    std::vector<Ability> abilities;
    abilities.reserve(trials.size());
    for (const Trial& trial : trials)
        abilities.push_back({trial.name, trial.title, trial.commands, verdict_of(trial)});
    return abilities;
}

}  // namespace perfx
