// SPDX-License-Identifier: GPL-2.0
// Finds tasks in /proc by the ids that this process knows them by.
//
// After `unshare --pid` without a new mount, /proc still belongs to an outer PID namespace. The
// kernel's records and system calls then use one set of ids and /proc another, so that /proc/2 is
// kthreadd and not our first child.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

bool is_proc_of_outer_namespace();
// In any other, the kernel gives the id 0 to all the tasks outside it.
bool is_in_first_pid_namespace();

// "/proc/1234", for a process or a thread. For one that does not exist, the path leads nowhere.
std::string proc_directory(int task);

// The ids of the tasks in /proc, or in a process's task directory, that this process can see.
std::vector<int> tasks_in(const std::string& directory);

// The numbers on one line of a task's status file, such as "Uid".
std::vector<int> status_numbers(std::string_view status, std::string_view label);
// The id that this process knows, from the line "NStgid" or "NSpid". Nothing if it has none.
std::optional<int> own_id_in(std::string_view status, std::string_view label);

}  // namespace perfx
