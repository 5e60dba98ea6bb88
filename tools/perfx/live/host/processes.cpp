// SPDX-License-Identifier: GPL-2.0
#include "live/host/processes.h"

#include <cerrno>
#include <fmt/core.h>
#include <sys/mman.h>

#include "base/file.h"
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
    std::vector<int> pids;
    for (const std::string& name : list_directory("/proc")) {
        if (const auto pid = parse_unsigned(name))
            pids.push_back(static_cast<int>(*pid));
    }
    std::ranges::sort(pids);
    return pids;
}

std::optional<int> process_of(int thread) {
    const std::string status = read_text(fmt::format("/proc/{}/status", thread)).value_or("");
    for (const std::string_view line : split(status, "\n")) {
        if (line.starts_with("Tgid:"))
            return parse_unsigned(trim(line.substr(5)));
    }
    return std::nullopt;
}

std::optional<TaskStatus> status_of(int pid, int thread) {
    // "12 (name) S 1 ...", where the name may itself hold a ')'.
    const std::string stat =
        read_text(fmt::format("/proc/{}/task/{}/stat", pid, thread)).value_or("");
    const size_t first = stat.find('('), last = stat.rfind(") ");
    if (last == std::string::npos || first > last)
        return std::nullopt;
    std::string_view rest = std::string_view(stat).substr(last + 2);
    take_until(rest, ' ');
    return TaskStatus{stat.substr(first + 1, last - first - 1),
                      static_cast<int>(parse_unsigned(take_until(rest, ' ')).value_or(0))};
}

ProcessMaps::ProcessMaps(int pid) {
    const auto read_from = [&](std::string directory) {
        directory_ = std::move(directory);
        const auto text = read_text(directory_ + "/maps");
        was_denied_ = !text && (errno == EACCES || errno == EPERM);
        text_ = text.value_or("");
    };
    read_from(fmt::format("/proc/{}", pid));
    for (const int thread : text_.empty() && !was_denied_ ? threads_of(pid) : std::vector<int>()) {
        if (thread != pid && text_.empty())
            read_from(fmt::format("/proc/{}", thread));
    }
    for (std::string_view rest = text_; !rest.empty();)
        maps_.push_back(parse_map(take_until(rest, '\n'), pid));
}

}  // namespace perfx
