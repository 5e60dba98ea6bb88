// SPDX-License-Identifier: GPL-2.0
#include "base/proc_pids.h"

#include <algorithm>
#include <cerrno>
#include <fmt/core.h>
#include <map>
#include <mutex>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

namespace perfx {
namespace {

std::string status_in(const std::string& directory) {
    return read_text(directory + "/status").value_or("");
}

// How many PID namespaces ours lies below that of /proc.
size_t pid_namespace_depth() {
    static const size_t depth =
        std::max<size_t>(status_numbers(status_in("/proc/self"), "NSpid").size(), 1) - 1;
    return depth;
}

// A pidfd's description gives the id in the namespace of /proc. Threads have none.
std::optional<int> outer_id_of_process(int pid) {
    const Fd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
    const auto ids = status_numbers(
        read_text(fmt::format("/proc/self/fdinfo/{}", process.get())).value_or(""), "Pid");
    return ids.empty() ? std::nullopt : std::optional(ids[0]);
}

// A task in a sibling namespace has an id at our depth too, and it means nothing here.
std::optional<int> own_id_of(const std::string& directory) {
    const std::string status = status_in(directory);
    const std::optional<int> process = own_id_in(status, "NStgid");
    if (!process || outer_id_of_process(*process) != status_numbers(status, "NStgid")[0])
        return std::nullopt;
    return own_id_in(status, "NSpid");
}

std::optional<int> outer_id_of_thread(int thread) {
    static std::mutex mutex;
    static std::map<int, int> known;
    const std::lock_guard lock(mutex);
    if (known.contains(thread) && own_id_of(fmt::format("/proc/{}", known[thread])) == thread)
        return known[thread];
    known.clear();
    for (const std::string& process : list_directory("/proc")) {
        if (!parse_unsigned(process) || !own_id_of("/proc/" + process))
            continue;
        for (const std::string& name : list_directory(fmt::format("/proc/{}/task", process))) {
            if (const auto id = own_id_of("/proc/" + name))
                known[*id] = static_cast<int>(parse_unsigned(name).value_or(0));
        }
    }
    return known.contains(thread) ? std::optional(known[thread]) : std::nullopt;
}

}  // namespace

bool is_proc_of_outer_namespace() {
    return pid_namespace_depth() > 0;
}

bool is_in_first_pid_namespace() {
    constexpr ino_t fixed_inode_of_the_first = 0xeffffffc;
    struct stat status {};
    return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == fixed_inode_of_the_first;
}

std::string proc_directory(int task) {
    if (pid_namespace_depth() == 0 || task <= 0)
        return fmt::format("/proc/{}", task);
    std::optional<int> outer = outer_id_of_process(task);
    if (!outer && errno != ESRCH)
        outer = outer_id_of_thread(task);
    return fmt::format("/proc/{}", outer.value_or(0));
}

std::vector<int> tasks_in(const std::string& directory) {
    std::vector<int> tasks;
    for (const std::string& name : list_directory(directory)) {
        const auto number = parse_unsigned(name);
        if (number && pid_namespace_depth() == 0)
            tasks.push_back(static_cast<int>(*number));
        else if (const auto id = number ? own_id_of("/proc/" + name) : std::nullopt)
            tasks.push_back(*id);
    }
    std::ranges::sort(tasks);
    return tasks;
}

std::vector<int> status_numbers(std::string_view status, std::string_view label) {
    std::vector<int> numbers;
    const size_t start = status.find(fmt::format("\n{}:", label));
    if (start == std::string_view::npos)
        return numbers;
    status.remove_prefix(start + label.size() + 2);
    for (const std::string_view word : split(status.substr(0, status.find('\n')), "\t "))
        numbers.push_back(static_cast<int>(parse_unsigned(word).value_or(0)));
    return numbers;
}

std::optional<int> own_id_in(std::string_view status, std::string_view label) {
    // A kernel without PID namespaces has only "Tgid" and "Pid".
    const std::vector<int> ids = status_numbers(status, pid_namespace_depth() > 0 ? label
                                                        : label == "NStgid"       ? "Tgid"
                                                                                  : "Pid");
    return ids.size() > pid_namespace_depth() ? std::optional(ids[pid_namespace_depth()])
                                              : std::nullopt;
}

}  // namespace perfx
