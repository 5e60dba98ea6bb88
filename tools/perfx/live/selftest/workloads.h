// SPDX-License-Identifier: GPL-2.0
// The built-in workloads. Each runs in a process of its own, and writes its truth as JSON.
#pragma once

#include <string>
#include <vector>

namespace perfx {

// A workload is started as this program, with this command, its name and its operands.
inline constexpr const char* own_program = "/proc/self/exe";
inline constexpr const char* workload_command = "test-workload";
// It writes its truth here, since the commands differ in what they do with a workload's stdout.
inline constexpr int truth_descriptor = 3;

// Runs the workload that `words` name, or throws a UsageError:
//
//   loop TURNS         the empty loop; the truth is its "cpu_ns"
//   faults PAGES       that many first touches of a page
//   interrupts CPUS    timers, loopback packets and disk reads; see handler_checks.h
//   dma SECONDS        steady disk reads
//   touches CPU, misses CPU, hits CPU
//                      the patterns of access_patterns.h
void run_test_workload(const std::vector<std::string>& words);

}  // namespace perfx
