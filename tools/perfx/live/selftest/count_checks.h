// SPDX-License-Identifier: GPL-2.0
// Checks `stat` against work of a known size.
#pragma once

#include <string_view>

#include "live/selftest/check.h"
#include "live/selftest/test_machine.h"

namespace perfx {

std::vector<Check> check_counts(TestMachine& machine);

// The sum of the counts in the output of `stat -j`. A hybrid machine has one for each kind of core.
// Throws CannotCheck if the event is not supported.
double total_count(std::string_view stat_json);

// Starting the workload counts too, so a run that does no work is taken away from one that does.
CheckedFigure judge_count(std::string name, std::string_view with_work, std::string_view without,
                          double expected, double tolerance);

// task-clock has the time that was stolen or went to interrupts, which a thread's own clock may
// leave out. So it lies between that clock and the time that the whole command took.
CheckedFigure judge_cpu_time(const CommandOutput& output);

}  // namespace perfx
