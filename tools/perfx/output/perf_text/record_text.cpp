// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/record_text.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "base/text.h"
#include "model/data_source.h"
#include "model/registers.h"
#include "perfdata/records.h"

namespace perfx {
namespace {

std::string mmap_text(const Record& record) {
    const MmapRecord map = read_mmap(record);
    const std::string range =
        fmt::format(" {}/{}: [{}({}) @ {}", map.pid, map.tid, printf_hex(map.start),
                    printf_hex(map.size), printf_hex(map.offset));
    const auto letter = [&](uint32_t bit, char yes) {
        return (map.protection & bit) != 0 ? yes : '-';
    };
    if (record.type == PERF_RECORD_MMAP)
        return fmt::format("{}]: {} {}", range, map.protection != 0 ? 'x' : 'r', map.path);
    const std::string file =
        (record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0
            ? fmt::format("<{}>", map.build_id)
            : fmt::format("{:02x}:{:02x} {} {}", map.major, map.minor, map.inode, map.generation);
    return fmt::format("{} {}]: {}{}{}{} {}", range, file, letter(PROT_READ, 'r'),
                       letter(PROT_WRITE, 'w'), letter(PROT_EXEC, 'x'),
                       (map.flags & MAP_SHARED) != 0 ? 's' : 'p', map.path);
}

std::string switch_text(const Record& record) {
    const bool out = (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
    const bool preempted = (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
    std::string text = fmt::format(" {:<11}", !out ? "IN" : preempted ? "OUT preempt" : "OUT");
    if (record.type == PERF_RECORD_SWITCH)
        return text;
    ByteReader in = record.body();
    const auto pid = in.read<int32_t>(), tid = in.read<int32_t>();
    return text + fmt::format("  {} pid/tid: {:5}/{:<5}", out ? "next" : "prev", pid, tid);
}

std::string aux_text(const Record& record) {
    ByteReader in = record.body();
    const auto first = in.read<uint64_t>(), second = in.read<uint64_t>(),
               third = in.read<uint64_t>();
    if (record.type == PERF_RECORD_AUX)
        return fmt::format(" offset: {} size: {} flags: {} [{}{}{}]", printf_hex(first),
                           printf_hex(second), printf_hex(third),
                           (third & PERF_AUX_FLAG_TRUNCATED) != 0 ? "T" : "",
                           (third & PERF_AUX_FLAG_OVERWRITE) != 0 ? "O" : "",
                           (third & PERF_AUX_FLAG_PARTIAL) != 0 ? "P" : "");
    const auto index = in.read<int32_t>(), tid = in.read<int32_t>(), cpu = in.read<int32_t>();
    return fmt::format(" size: {}  offset: {}  ref: {}  idx: {}  tid: {}  cpu: {}",
                       printf_hex(first), printf_hex(second), printf_hex(third), index, tid, cpu);
}

std::string content_text(const Record& record) {
    switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return mmap_text(record);
    case PERF_RECORD_COMM: {
        const CommRecord comm = read_comm(record);
        return fmt::format("{}: {}:{}/{}", comm.is_exec ? " exec" : "", comm.name, comm.pid,
                           comm.tid);
    }
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
        const TaskRecord task = read_task(record);
        return fmt::format("({}:{}):({}:{})", task.pid, task.tid, task.parent_pid, task.parent_tid);
    }
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return fmt::format(" lost {}", read_lost_count(record));
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return switch_text(record);
    case PERF_RECORD_KSYMBOL: {
        const KsymbolRecord code = read_ksymbol(record);
        return fmt::format(" addr {:x} len {} type {} flags {:#x} name {}", code.address, code.size,
                           code.type, code.flags, code.name);
    }
    case PERF_RECORD_CGROUP:
        return fmt::format(" cgroup: {} {}", read_cgroup(record).id, read_cgroup(record).path);
    case PERF_RECORD_AUX:
    case record_type::auxtrace:
        return aux_text(record);
    default:
        return "";
    }
}

std::string registers_text(std::string_view kind, const Registers& registers, uint64_t mask,
                           std::string_view architecture) {
    if (registers.values.size() == 0)
        return "";
    std::string text = fmt::format("... {} regs: mask {:#x} ABI {}-bit\n", kind, mask,
                                   (registers.abi & PERF_SAMPLE_REGS_ABI_32) != 0 ? 32 : 64);
    for (const auto& [name, value] : named_registers(registers, mask, architecture))
        text += fmt::format(".... {:<5} {:#018x}\n", name, value);
    return text;
}

std::string lists_text(const Sample& sample) {
    std::string text;
    if (sample.event->has(PERF_SAMPLE_CALLCHAIN))
        text += fmt::format("... FP chain: nr:{}\n", sample.callchain.size());
    for (size_t i = 0; i < sample.callchain.size(); i++)
        text += fmt::format("..... {:2}: {:016x}\n", i, sample.callchain[i]);
    if (sample.event->has(PERF_SAMPLE_BRANCH_STACK))
        text += fmt::format("... branch stack: nr:{}\n", sample.branch_count());
    for (size_t i = 0; i < sample.branch_count(); i++) {
        const Branch b = sample.branch(i);
        text += fmt::format("..... {:2}: {:016x} -> {:016x} {} cycles {}{}{}{} 0 {} {}\n", i,
                            b.from, b.to, b.cycles, b.mispredicted ? 'M' : ' ',
                            b.predicted ? 'P' : ' ', b.aborted ? 'A' : ' ',
                            b.in_transaction ? 'T' : ' ', branch_type_name(b), speculation_name(b));
    }
    return text;
}

}  // namespace

std::string printf_hex(uint64_t value) {
    return value == 0 ? "0" : fmt::format("{:#x}", value);
}

std::string record_summary(const Record& record) {
    const RecordShape* shape = shape_of(record.type);
    if (shape == nullptr)
        return fmt::format("PERF_RECORD_UNKNOWN type {}\n", record.type);
    const std::string content =
        record.size < shape->fixed_size ? " (too short)" : content_text(record);
    return fmt::format("PERF_RECORD_{}{}\n", shape->name, printable(content));
}

std::string sample_details(const Sample& sample, std::string_view architecture) {
    const RecordedEvent& event = *sample.event;
    std::string text = fmt::format("PERF_RECORD_SAMPLE(IP, {:#x}): {}/{}: {} period: {} addr: {}\n",
                                   sample.misc, sample.pid, sample.tid, printf_hex(sample.ip),
                                   sample.period, printf_hex(sample.addr));
    text += lists_text(sample);
    text +=
        registers_text("user", sample.user_registers, event.attr.sample_regs_user, architecture);
    text += registers_text("intr", sample.interrupt_registers, event.attr.sample_regs_intr,
                           architecture);
    const auto add = [&](uint64_t field, std::string_view label, const std::string& value) {
        if (event.has(field))
            text += fmt::format("{}{}\n", label, value);
    };
    add(PERF_SAMPLE_STACK_USER, "... ustack: size ", std::to_string(sample.user_stack.size()));
    add(PERF_SAMPLE_WEIGHT, "... weight: ", std::to_string(sample.weight));
    add(PERF_SAMPLE_WEIGHT_STRUCT, "... weight: ",
        fmt::format("{},{:#x},{:#x}", sample.weight, sample.instruction_latency,
                    sample.stage_latency));
    add(PERF_SAMPLE_DATA_SRC, " . data_src: ", fmt::format("{:#x}", sample.data_src));
    add(PERF_SAMPLE_PHYS_ADDR, " .. phys_addr: ", fmt::format("{:#x}", sample.phys_addr));
    add(PERF_SAMPLE_DATA_PAGE_SIZE, " .. data page size: ", page_size_name(sample.data_page_size));
    add(PERF_SAMPLE_CODE_PAGE_SIZE, " .. code page size: ", page_size_name(sample.code_page_size));
    add(PERF_SAMPLE_TRANSACTION, "... transaction: ", fmt::format("{:x}", sample.transaction));
    add(PERF_SAMPLE_READ, "... sample_read:", "");
    for (size_t i = 0; event.samples_totals() && i < sample.total_count(); i++)
        text += fmt::format("..... id {:016x}, value {:016x}\n", sample.total(i).id,
                            sample.total(i).value);
    return text;
}

std::string hex_dump(const Record& record) {
    constexpr size_t per_line = 16;
    std::string text = fmt::format(".\n. ... raw event: size {} bytes\n", record.size);
    for (size_t at = 0; at < record.bytes.size(); at += per_line) {
        const Bytes line = record.bytes.subspan(at, std::min(per_line, record.bytes.size() - at));
        const std::string digits = hex_of(line);
        std::string pairs, letters;
        for (size_t i = 0; i < line.size(); i++) {
            const auto byte = std::to_integer<char>(line[i]);
            pairs.append(" ").append(digits, 2 * i, 2);
            letters += byte >= ' ' && byte <= '~' ? byte : '.';
        }
        text += fmt::format(".  {:04x}: {:<48}  {:<16}\n", at, pairs, letters);
    }
    return text + "\n";
}

std::string_view branch_type_name(const Branch& branch) {
    constexpr auto names = std::to_array<std::string_view>(
        {"",           "COND",    "UNCOND", "IND",       "CALL",       "IND_CALL",
         "RET",        "SYSCALL", "SYSRET", "COND_CALL", "COND_RET",   "ERET",
         "IRQ",        "SERROR",  "NO_TX",  "",          "FAULT_ALGN", "FAULT_DATA",
         "FAULT_INST", "ARCH_1",  "ARCH_2", "ARCH_3",    "ARCH_4",     "ARCH_5"});
    return branch.type < names.size() ? names[branch.type] : "";
}

std::string_view speculation_name(const Branch& branch) {
    constexpr auto names = std::to_array<std::string_view>(
        {"", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH"});
    return names[branch.speculation];
}

std::vector<std::pair<std::string, uint64_t>> named_registers(const Registers& registers,
                                                              uint64_t mask,
                                                              std::string_view architecture) {
    std::vector<std::pair<std::string, uint64_t>> named;
    for (unsigned number = 0; number < 64 && named.size() < registers.values.size(); number++) {
        if ((mask >> number & 1) != 0)
            named.emplace_back(register_name(number, architecture), registers.values[named.size()]);
    }
    return named;
}

}  // namespace perfx
