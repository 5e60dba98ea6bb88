// SPDX-License-Identifier: GPL-2.0
#include "live/host/processes.h"

#include <cerrno>
#include <fmt/core.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/proc_pids.h"
#include "base/text.h"
#include "live/host/workload.h"

namespace perfx {
namespace {

// Takes the text before `end` off the front of `line`, and `end` with it.
std::string_view take_until(std::string_view& line, char end) {
    const std::string_view field = line.substr(0, line.find(end));
    line.remove_prefix(std::min(line.size(), field.size() + 1));
    return field;
}

// "7f00-7f80 r-xp 00002000 fe:01 1234    /path"
MmapRecord parse_map(std::string_view line, int pid) {
    const auto number = [&](char end, int base) {
        return parse_unsigned(take_until(line, end), base).value_or(0);
    };
    MmapRecord map{};
    map.pid = map.tid = pid;
    map.start = number('-', 16);
    map.size = number(' ', 16) - map.start;
    for (const char letter : take_until(line, ' ')) {
        map.protection |= letter == 'r'   ? PROT_READ
                          : letter == 'w' ? PROT_WRITE
                          : letter == 'x' ? PROT_EXEC
                                          : 0;
        map.flags = letter == 's' ? MAP_SHARED : MAP_PRIVATE;
    }
    map.offset = number(' ', 16);
    map.major = static_cast<uint32_t>(number(':', 16));
    map.minor = static_cast<uint32_t>(number(' ', 16));
    map.inode = number(' ', 10);
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    // perf knows anonymous memory only by the kernel's name for it.
    map.path = line.empty() || line.starts_with("[anon:") ? "//anon" : line;
    return map;
}

}  // namespace

std::vector<int> all_processes() {
    return tasks_in("/proc");
}

std::optional<int> process_of(int thread) {
    return own_id_in(read_text(proc_directory(thread) + "/status").value_or(""), "NStgid");
}

std::optional<TaskStatus> status_of(int thread) {
    // "12 (name) S 1 ...", where the name may itself hold a ')'.
    const std::string stat = stat_of_thread(thread);
    const size_t first = stat.find('('), last = stat.rfind(") ");
    if (last == std::string::npos || first > last)
        return std::nullopt;
    std::string_view rest = std::string_view(stat).substr(last + 2);
    take_until(rest, ' ');
    int parent = static_cast<int>(parse_unsigned(take_until(rest, ' ')).value_or(0));
    if (is_proc_of_outer_namespace())
        parent = own_id_in(read_text(fmt::format("/proc/{}/status", parent)).value_or(""), "NStgid")
                     .value_or(0);
    return TaskStatus{stat.substr(first + 1, last - first - 1), parent};
}

ProcessMaps::ProcessMaps(int pid) {
    const auto read_from = [&](std::string directory) {
        directory_ = std::move(directory);
        const auto text = read_text(directory_ + "/maps");
        was_denied_ = !text && (errno == EACCES || errno == EPERM);
        text_ = text.value_or("");
    };
    read_from(proc_directory(pid));
    for (const int thread : text_.empty() && !was_denied_ ? threads_of(pid) : std::vector<int>()) {
        if (thread != pid && text_.empty())
            read_from(proc_directory(thread));
    }
    for (std::string_view rest = text_; !rest.empty();)
        maps_.push_back(parse_map(take_until(rest, '\n'), pid));
}

}  // namespace perfx
