// SPDX-License-Identifier: GPL-2.0
// This machine, as a recording's header describes it.
#pragma once

#include <ctime>

#include "perfdata/features.h"
#include "sys/pmu.h"

namespace perfx {

// Its names, CPUs, caches, nodes, memory and PMUs. What cannot be read is left out.
Features describe_machine(const Pmus& pmus);

// Ties `clock` to the time of day.
void describe_clock(clockid_t clock, Features& features);

// A line of /proc/meminfo, or 0.
uint64_t memory_figure_kb(std::string_view name);

}  // namespace perfx
