// SPDX-License-Identifier: GPL-2.0
// Checks the calls that `irqtop` counts, by each method, against /proc.
//
// Interrupts go on all the time, and nobody can read /proc at the very moment when counting starts
// or stops. So it is read twice on each side. The workload's own readings lie inside the counting
// and give a lower bound, and those around the whole command give an upper one.
#pragma once

#include <map>
#include <set>
#include <string_view>

#include "live/irq/interrupts.h"
#include "live/selftest/check.h"
#include "live/selftest/test_machine.h"

namespace perfx {

std::vector<Check> check_handlers(TestMachine& machine);

// By source.
using SourceCalls = std::map<int, uint64_t>;

// The calls on `cpus` between two readings. Every source of the second has an entry.
SourceCalls calls_by_source(const Interrupts& before, const Interrupts& after,
                            const std::set<int>& cpus);
std::string calls_as_json(const SourceCalls& calls);
SourceCalls calls_from_json(std::string_view text);

// Judges the busiest hard IRQ, softirq and vector in one interval of `irqtop --format json`. Rare
// sources are left alone: /proc counts some, such as nested IRQs, that run no hard handler.
CheckedFigures judge_handlers(std::string_view irqtop_json, const SourceCalls& inner,
                              const SourceCalls& outer);

}  // namespace perfx
