// SPDX-License-Identifier: GPL-2.0
#include "cmd/commands.h"

#include <array>

namespace perfx {

std::span<const Command> commands() {
    // clang-format off
    static constexpr auto table = std::to_array<Command>({
        {"archive", "pack a recording with its symbols, for another machine", cmd_archive},
        {"buildid-list", "show the build ids of a recording's binaries", cmd_buildid_list},
        {"c2c", "find the cache lines that cores contend for, and any false sharing", cmd_c2c},
        {"complete", "", cmd_complete},
        {"doctor", "show what works on this machine, how, and what to do about the rest", cmd_doctor},
        {"evlist", "show a recording's events", cmd_evlist},
        {"iommutop", "show which devices load the IOMMU, map DMA memory or fault", cmd_iommutop},
        {"irqtop", "show what each interrupt handler, softirq and IRQ thread costs, live", cmd_irqtop},
        {"list", "show the events and the IRQs that can be counted", cmd_list},
        {"mem", "record memory accesses, and show what is hot, shared or remote", cmd_mem},
        {"record", "sample a command, a process, whole CPUs or an interrupt handler", cmd_record},
        {"report", "show where a recording's samples fell, or what changed between two", cmd_report},
        {"script", "print a recording's samples in order of time", cmd_script},
        {"stat", "count events in a command, a process, whole CPUs or an interrupt handler", cmd_stat},
    });
    // clang-format on
    return table;
}

}  // namespace perfx
