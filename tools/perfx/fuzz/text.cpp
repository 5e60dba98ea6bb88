// SPDX-License-Identifier: GPL-2.0
// A libFuzzer target for what reads procfs, sysfs, tracefs and lists of symbols. An input is a
// line that names a subject, and then that subject's files, with a form feed between any two.
#include "base/text.h"

#include <cstdarg>
#include <dirent.h>
#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>
#include <unistd.h>

#include "base/ranges.h"
#include "fuzz/require.h"
#include "live/events/event_parser.h"
#include "live/events/mem_events.h"
#include "live/events/open_errors.h"
#include "live/events/sampling.h"
#include "live/events/trace_fields.h"
#include "live/host/processes.h"
#include "live/host/sysfs.h"
#include "live/host/workload.h"
#include "live/iommu/iommu_events.h"
#include "live/irq/interrupts.h"
#include "live/irq/irq_affinity.h"
#include "live/irq/irq_threads.h"
#include "recorder/kernel_parts.h"
#include "recorder/machine.h"
#include "symbols/jit_map.h"
#include "symbols/kallsyms.h"
#include "symbols/running_kernel.h"

namespace perfx {
namespace {

namespace fs = std::filesystem;

// Holds the files of the subject that is being read, and is empty otherwise.
std::string root;

std::string redirected(const char* path) {
    const std::string_view wanted = path;
    if (root.empty() || !(wanted.starts_with("/proc") || wanted.starts_with("/lib/modules/")))
        return path;
    // The kernel's release is a part of that path.
    return root + (wanted.ends_with("/modules.dep") ? "/modules.dep" : path);
}

std::string file(std::string_view name) {
    return read_text(fmt::format("{}/{}", root, name)).value_or("");
}

template <typename Work>
void may_refuse(const Work& work) {
    try {
        work();
    } catch (const Error&) {
        // Refusing is right. Any other exception is a finding.
    }
}

void read_interrupts() {
    const Interrupts interrupts = Interrupts::now();
    for (const auto* sources : {&interrupts.irqs, &interrupts.fixed}) {
        for (const auto& [source, irq] : *sources) {
            spelling_of(source);
            for (const auto& [cpu, count] : irq.counts)
                require(interrupts.calls_since(interrupts, source, cpu) == 0, "no time, no calls");
        }
    }
    IrqSelection selection;
    select_irqs(file("argument"), true, interrupts, selection);
    require(!selection.is_empty(), "a list of IRQs that is accepted selects something");
}

void read_lists() {
    if (const auto numbers = read_cpu_list(root + "/list"))
        require(parse_ranges(format_ranges(*numbers)) == numbers, "a list survives writing");
    if (const auto format = PmuFormat::parse(file("format"))) {
        Attr attr{};
        format->store(format->max_value(), attr);
        require(attr.*format->word == format->mask, "the largest value fills a format");
    }
}

void read_pmus() {
    EventParser parser;
    for (const char* text : {"cpu/mem-loads/", "cpu/event=1,ldlat=3/", "arm_spe//", "cycles"}) {
        may_refuse([&] {
            EventList list;
            parser.parse(text, list);
            configure_sampling(list, {}, {.cpus = {0}, .threads = {}}, false);
        });
    }
    may_refuse([&] { why_no_mem_events(parser.pmus()); });
    may_refuse([&] { list_mem_events(parser.pmus()); });
    iommu_counter_count("cpu");
    choose_mem_events(parser.pmus(), {.least_latency = 30, .physical_addresses = true});
}

void read_machine() {
    // Several files are opened for each CPU, which is slow and shows nothing new.
    constexpr size_t most_cpus = 64;
    if (online_cpus().size() > most_cpus)
        return;
    describe_machine(Pmus());
    read_midrs();
    nodes_of_cpus();
    prefer_on_each_socket(online_cpus(), {1});
}

void read_zones() {
    const auto memory = memory_topology({{0, 0, 0, "0"}, {1, 0, 0, "1"}});
    for (const auto& node : memory ? memory->nodes : std::vector<MemoryTopology::Node>()) {
        for (const auto& [first, last] : node.blocks)
            require(first <= last, "a run of blocks goes upward");
    }
}

void read_processes() {
    const ProcessMaps maps(7);
    for (const MmapRecord& map : maps.all())
        require(!map.path.empty(), "a mapping has a name");
    process_of(7);
    status_of(7);
    is_process_alive(7);
    threaded_irqs();
    Privileges::of_this_process();
}

void check_symbols(const std::vector<Symbol>& symbols) {
    const SymbolTable table(symbols);
    for (const Symbol& symbol : symbols) {
        const Symbol* found = table.find(symbol.start);
        require(symbol.start == symbol.end || (found != nullptr && found->start == symbol.start),
                "a symbol of the kernel is found at its start");
    }
}

void read_kernel() {
    kernel_areas(KernelParts::now());
    module_files();
    const RunningKernel kernel(root);
    kernel.release();
    kernel.build_id();
    kernel.module_state();

    const Kallsyms list(file("proc/kallsyms"));
    check_symbols(list.kernel_symbols(0));
    SymbolTable(list.kernel_symbols(UINT64_MAX - 0xfff)).find(list.address_of("_text").value_or(0));
    if (const Kallsyms::Module* module = list.module("ext4"))
        check_symbols(module->symbols);
    const std::string lines = module_lines(list.text());
    require(module_lines(lines) == lines || lines.find('\r') != std::string::npos,
            "the modules' lines are all kept");
}

void read_jit_map() {
    ObjectSpec spec;
    SymbolSources sources;
    spec.kind = ObjectSpec::Kind::jit;
    spec.pid = 7;
    // The second is missing, so that the process's status is read to find its container.
    for (const char* name : {"/perf-1.map", "/perf-7.map"}) {
        spec.path = root + name;
        const Loaded loaded = load_jit_map(spec, Locator(sources));
        if (!loaded.binary)
            continue;
        for (const std::string_view word : split(*loaded.binary->origin.text, " \n")) {
            const uint64_t symbol_address = parse_unsigned(word, 16).value_or(0);
            const Symbol* found = loaded.binary->find(symbol_address);
            require(
                found == nullptr || (found->start <= symbol_address && symbol_address < found->end),
                "a symbol holds the place at which it is found");
        }
    }
}

void read_devices() {
    devices_of_irqs();
    affinity_of(9);
    // libpci takes long to read its list of names.
    static PciBus bus;
    bus.devices();
    bus.find(file("argument"));
}

// A format's own text is libtraceevent's to parse, so here it is only copied.
void read_tracepoints() {
    const Tracefs tracefs;
    write_tracing_data(tracefs.files_for({"irq:entry"}), 4096);
    may_refuse([&] { tracefs.id("irq:entry"); });
    const std::string payload = file("payload");
    TraceField{TraceFormat::id_in(bytes_of(payload)), 4}.text(bytes_of(payload));
}

struct Subject {
    std::string_view name;
    void (*read)();
    // A word that ends in a slash is the directory of those after it.
    std::string_view files;
};

constexpr auto subjects = std::to_array<Subject>({
    {"interrupts", read_interrupts,
     "argument proc/ interrupts softirqs sys/kernel/irq/3/ actions per_cpu_count hwirq"},
    {"lists", read_lists, "list format"},
    {"pmus", read_pmus,
     "sys/bus/event_source/devices/cpu/ type cpus format/event format/umask format/ldlat "
     "events/mem-loads events/mem-loads.scale events/mem-loads.unit caps/max_precise "
     "caps/num_counters sys/bus/event_source/devices/arm_spe_0/ type cpumask format/ts_enable "
     "format/pa_enable caps/min_interval proc/sys/kernel/ perf_event_max_sample_rate"},
    {"machine", read_machine,
     "proc/ cpuinfo meminfo sys/devices/system/ cpu/online cpu/present node/node0/cpulist "
     "sys/devices/system/cpu/cpu0/ regs/identification/midr_el1 topology/core_id "
     "topology/physical_package_id topology/die_id topology/core_siblings_list "
     "cache/index0/shared_cpu_list cache/index0/level cache/index0/size"},
    {"zones", read_zones, "proc/zoneinfo sys/devices/system/memory/block_size_bytes"},
    {"processes", read_processes,
     "proc/ 7/maps 7/status 7/task/7/stat 7/comm self/uid_map sys/kernel/perf_event_paranoid"},
    {"kernel", read_kernel,
     "proc/kallsyms proc/modules modules.dep proc/meminfo proc/sys/kernel/osrelease "
     "sys/kernel/notes proc/kcore"},
    {"jit", read_jit_map, "perf-1.map proc/7/status"},
    {"devices", read_devices,
     "argument proc/irq/9/ smp_affinity_list effective_affinity_list "
     "sys/bus/pci/devices/0000:00:03.0/ vendor device class irq numa_node driver/bind"},
    {"tracepoints", read_tracepoints,
     "payload sys/kernel/tracing/ events/irq/entry/id events/irq/entry/format "
     "events/header_page events/header_event printk_formats"},
});

// A tree for each subject, in memory if that can be had.
class Trees {
public:
    Trees() : path_((fs::exists("/dev/shm") ? "/dev/shm" : ".") + std::string("/perfx-XXXXXX")) {
        require(mkdtemp(path_.data()) != nullptr, "a temporary directory can be made");
    }
    ~Trees() {
        std::error_code error;
        fs::remove_all(path_, error);
    }

    std::string write(const Subject& subject, std::string_view contents) const {
        std::string tree = fmt::format("{}/{}", path_, subject.name);
        std::string_view directory;
        for (const std::string_view name : split(subject.files, " ")) {
            if (name.ends_with('/')) {
                directory = name;
                continue;
            }
            const std::string path = fmt::format("{}/{}{}", tree, directory, name);
            if (access(path.c_str(), F_OK) != 0)
                fs::create_directories(fs::path(path).parent_path());
            const std::string_view content = contents.substr(0, contents.find('\f'));
            contents.remove_prefix(std::min(contents.size(), content.size() + 1));
            const Fd out(creat(path.c_str(), S_IRUSR | S_IWUSR));
            require(out && write_all(out.get(), content), "a file can be written");
        }
        return tree;
    }

private:
    std::string path_;
};

void read_as_files(std::string_view input) {
    static const Trees trees;
    const std::string_view name = input.substr(0, input.find('\n'));
    const auto subject = std::ranges::find(subjects, name, &Subject::name);
    if (subject == subjects.end() || name == input)
        return;
    root = trees.write(*subject, input.substr(name.size() + 1));
    setenv("SYSFS_PATH", (root + "/sys").c_str(), 1);
    may_refuse(subject->read);
    root.clear();
}

}  // namespace
}  // namespace perfx

// The tool has no way to move /proc, and needs none. These take the place of the C library's.
extern "C" int open(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, perfx::redirected(path).c_str(), flags, mode);
}

extern "C" DIR* opendir(const char* path) {
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 ? fdopendir(fd) : nullptr;
}

// Asking the kernel what it supports takes milliseconds, so here it supports nothing.
extern "C" long syscall(long /*number*/, ...) noexcept {
    errno = ENOSYS;
    return -1;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    perfx::read_as_files({reinterpret_cast<const char*>(data), size});
    return 0;
}
