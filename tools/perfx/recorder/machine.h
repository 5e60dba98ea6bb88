// SPDX-License-Identifier: GPL-2.0
// This machine, as a recording's header describes it.
#pragma once

#include <ctime>

#include "live/events/pmu.h"
#include "perfdata/features.h"

namespace perfx {

// Its names, CPUs, caches, nodes, memory and PMUs. What cannot be read is left out.
Features describe_machine(const Pmus& pmus);

// Which blocks of physical memory each of these nodes has, if that can be told.
std::optional<MemoryTopology> memory_topology(const std::vector<NumaNode>& nodes);

// Each online CPU's main ID register, which names its core. Empty but on arm64.
std::map<uint32_t, uint64_t> read_midrs();

// Ties `clock` to the time of day.
void describe_clock(clockid_t clock, Features& features);

// A line of /proc/meminfo, or 0.
uint64_t memory_figure_kb(std::string_view name);

}  // namespace perfx
