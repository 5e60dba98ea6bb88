// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/count_checks.h"

#include <cmath>
#include <cstdlib>

#include "live/host/own_cpus.h"
#include "live/selftest/known_loops.h"
#include "live/selftest/parsed_json.h"

namespace perfx {
namespace {

constexpr uint64_t loop_turns = 50'000'000, known_faults = 20'000;
// The start of a process varies by some thousands of instructions and a few faults, and x86 counts
// an instruction and a branch more for each interrupt.
constexpr double loop_tolerance = 0.002, fault_tolerance = 0.01;

CommandOutput count_in(TestMachine& machine, const std::string& event, const std::string& workload,
                       uint64_t size) {
    return machine.commands.run({"stat", "-j", "--log-fd", "1", "-e", event},
                                {workload, std::to_string(size)});
}

// The event is pinned, so that it is not multiplexed with those of another profiler.
CheckedFigures count_loop(TestMachine& machine, const CoreKind& core, const std::string& event,
                          uint64_t in_a_turn) {
    require_known_loops();
    if (const Verdict& events = machine.ability("events"); events.method != "pmu")
        throw CannotCheck((events.method.empty() ? "" : "counting gives ") + events.detail);
    const CpuBinding binding({core.cpu});
    const std::string without = count_in(machine, event + ":uD", "loop", 0).out;
    return {judge_count(event, count_in(machine, event + ":uD", "loop", loop_turns).out, without,
                        static_cast<double>(loop_turns * in_a_turn), loop_tolerance)};
}

}  // namespace

double total_count(std::string_view stat_json) {
    std::optional<double> total;
    for (const ParsedJson& line : ParsedJson::parse_lines(stat_json)) {
        // "<not counted>" reads as 0.
        if (const std::string count = line["counter-value"].text();
            !count.empty() && count != "<not supported>")
            total = total.value_or(0) + strtod(count.c_str(), nullptr);
    }
    if (!total)
        throw CannotCheck("this machine does not support the event");
    return *total;
}

CheckedFigure judge_count(std::string name, std::string_view with_work, std::string_view without,
                          double expected, double tolerance) {
    return figure_near(std::move(name), total_count(with_work) - total_count(without), expected,
                       tolerance);
}

CheckedFigure judge_cpu_time(const CommandOutput& output) {
    // The two clocks can have different sources.
    constexpr double tolerance = 0.03;
    const double own = ParsedJson::parse(output.truth)["cpu_ns"].number().value_or(0) / 1000;
    const double elapsed = static_cast<double>(output.elapsed.count()) / 1000;
    return {"microseconds of task-clock", std::round(total_count(output.out) * 1000),
            std::floor(own * (1 - tolerance)), std::ceil(elapsed * (1 + tolerance))};
}

std::vector<Check> check_counts(TestMachine& machine) {
    std::vector<Check> checks;
    for (const CoreKind& core : machine.cores) {
        checks.push_back(attempt({"instructions", "Instructions of a known loop", "", core.name},
                                 [&] { return count_loop(machine, core, "instructions", 2); }));
        checks.push_back(attempt({"branches", "Branches of a known loop", "", core.name},
                                 [&] { return count_loop(machine, core, "branches", 1); }));
    }
    checks.push_back(attempt({"page-faults", "A known number of page faults"}, [&] {
        machine.require("events");
        const std::string without = count_in(machine, "page-faults", "faults", 0).out;
        return CheckedFigures{
            judge_count("page faults", count_in(machine, "page-faults", "faults", known_faults).out,
                        without, known_faults, fault_tolerance)};
    }));
    checks.push_back(attempt({"cpu-time", "CPU time against the process's own clock"}, [&] {
        require_known_loops();
        machine.require("events");
        return CheckedFigures{judge_cpu_time(count_in(machine, "task-clock", "loop", loop_turns))};
    }));
    return checks;
}

}  // namespace perfx
