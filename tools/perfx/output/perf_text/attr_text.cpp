// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/attr_text.h"

#include <fmt/core.h>

#include "base/text.h"
#include "output/perf_text/record_text.h"

namespace perfx {
namespace {

// Each list is in the order of the kernel's numbers or bits.
constexpr std::string_view type_names =
    "PERF_TYPE_HARDWARE PERF_TYPE_SOFTWARE PERF_TYPE_TRACEPOINT PERF_TYPE_HW_CACHE PERF_TYPE_RAW "
    "PERF_TYPE_BREAKPOINT";
constexpr std::string_view hardware_names =
    "CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS BRANCH_MISSES "
    "BUS_CYCLES STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES";
constexpr std::string_view software_names =
    "CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS_MIN "
    "PAGE_FAULTS_MAJ ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT CGROUP_SWITCHES";
constexpr std::string_view sample_bits =
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER "
    "WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE "
    "CODE_PAGE_SIZE WEIGHT_STRUCT";
constexpr std::string_view read_bits = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
constexpr std::string_view branch_bits =
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP "
    "CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";
constexpr std::string_view flag_names =
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap "
    "comm freq inherit_stat enable_on_exec task watermark precise_ip mmap_data sample_id_all "
    "exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec "
    "use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup "
    "text_poke build_id inherit_thread remove_on_exec sigtrap defer_callchain defer_output";

std::string nth(std::string_view names, uint64_t index, std::string_view prefix = "") {
    const auto all = split(names, " ");
    return index < all.size() ? fmt::format("{}{}", prefix, all[index]) : "";
}

std::string bit_names(uint64_t bits, std::string_view names) {
    std::string text;
    for (unsigned bit = 0; bit < 64; bit++) {
        if ((bits >> bit & 1) == 0)
            continue;
        const std::string name = nth(names, bit);
        text += (text.empty() ? "" : "|") + (name.empty() ? fmt::format("BIT{}", bit) : name);
    }
    return text;
}

std::string with_meaning(const std::string& number, const std::string& meaning) {
    return meaning.empty() ? number : fmt::format("{} ({})", number, meaning);
}

std::string type_meaning(uint32_t type, const Features& features) {
    for (const auto& [name, number] : features.pmu_types) {
        if (number == type)
            return name;
    }
    return nth(type_names, type);
}

std::string config_meaning(const Attr& attr, const Features& features) {
    if (attr.type == PERF_TYPE_HARDWARE)
        return nth(hardware_names, attr.config, "PERF_COUNT_HW_");
    if (attr.type == PERF_TYPE_SOFTWARE)
        return nth(software_names, attr.config, "PERF_COUNT_SW_");
    const auto format = features.tracing.formats.find(attr.config);
    if (attr.type == PERF_TYPE_TRACEPOINT && format != features.tracing.formats.end())
        return format->second.system + ":" + format->second.name;
    return "";
}

}  // namespace

NamedTexts attr_fields(const Attr& attr, const Features& features) {
    NamedTexts fields = {
        {"type", with_meaning(std::to_string(attr.type), type_meaning(attr.type, features))},
        {"size", std::to_string(attr.size)},
        {"config", with_meaning(printf_hex(attr.config), config_meaning(attr, features))}};
    const auto add = [&](std::string_view name, const std::string& text) {
        if (!text.empty() && text != "0")
            fields.emplace_back(name, text);
    };
    using std::to_string;
    add("{ sample_period, sample_freq }", to_string(attr.sample_period));
    add("sample_type", bit_names(attr.sample_type, sample_bits));
    add("read_format", bit_names(attr.read_format, read_bits));
    uint64_t flags = flags_of(attr);
    for (const std::string_view name : split(flag_names, " ")) {
        const int width = name == "precise_ip" ? 2 : 1;
        add(name, to_string(flags & ((1U << width) - 1)));
        flags >>= width;
    }
    add("{ wakeup_events, wakeup_watermark }", to_string(attr.wakeup_events));
    add("bp_type", to_string(attr.bp_type));
    add("{ bp_addr, config1 }", printf_hex(attr.config1));
    add("{ bp_len, config2 }", printf_hex(attr.config2));
    add("branch_sample_type", bit_names(attr.branch_sample_type, branch_bits));
    add("sample_regs_user", printf_hex(attr.sample_regs_user));
    add("sample_stack_user", to_string(attr.sample_stack_user));
    add("clockid", to_string(attr.clockid));
    add("sample_regs_intr", printf_hex(attr.sample_regs_intr));
    add("aux_watermark", to_string(attr.aux_watermark));
    add("sample_max_stack", to_string(attr.sample_max_stack));
    add("aux_sample_size", to_string(attr.aux_sample_size));
    add("sig_data", to_string(attr.sig_data));
    add("config3", printf_hex(attr.config3));
    return fields;
}

}  // namespace perfx
