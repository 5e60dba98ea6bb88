// SPDX-License-Identifier: GPL-2.0
#include "symbols/jit_map.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path_walk.h"
#include "base/proc_pids.h"
#include "base/text.h"
#include "perfdata/compress.h"
#include "symbols/text_lines.h"

namespace perfx {
namespace {

constexpr const char* map_hint = "it should be readable, and have lines of \"START SIZE name\"";
// A process's start is known to a clock tick, and a file's time lags by another.
constexpr uint64_t clock_slack = 30'000'000;

struct MapOnDisk {
    std::optional<std::string> text;
    // Why there is no text.
    Note failure;
    // The process that it belongs to is still running.
    bool is_of_running = false;
    bool is_missing = false;
};

// The recorded process, if it is still running.
std::optional<ProcessIdentity> still_running(const ObjectSpec& spec, const Locator& locator) {
    const auto running = identity_of_running(spec.pid);
    if (!running || locator.has_symfs())
        return std::nullopt;
    const bool is_later = spec.process != nullptr
                              ? running->started > spec.process->identity.started + clock_slack
                              : running->started > locator.written_here();
    return is_later ? std::nullopt : running;
}

MapOnDisk read_from_disk(const ObjectSpec& spec, const Locator& locator) {
    const std::optional<ProcessIdentity> running = still_running(spec, locator);
    std::string path = locator.rooted(spec.path);
    RegularFile file = locator.open_file(path);
    // A process in a container writes its map to its own /tmp, under the id that it has there.
    if (running) {
        std::string inner =
            fmt::format("{}/root/tmp/perf-{}.map", proc_directory(spec.pid), running->inner_pid);
        if (RegularFile own = locator.open_file(inner);
            own.fd && !(file.fd && is_same_file(own.status, file.status))) {
            file = std::move(own);
            path = std::move(inner);
        }
    }
    // Most anonymous memory has nothing to do with a JIT, so this is no fault.
    if (file.missing)
        return {{},
                {"anonymous memory has no names of its own",
                 fmt::format("a JIT compiler can list its code in {}: try node --perf-basic-prof, "
                             "java -XX:+DumpPerfMapAtExit or python -X perf",
                             spec.path)},
                false,
                true};
    if (!file.fd)
        return {{}, {path + ' ' + file.failure, map_hint}};

    const ProcessIdentity process =
        running.value_or(spec.process != nullptr ? spec.process->identity : ProcessIdentity());
    if (const auto doubt =
            locator.has_symfs() ? std::nullopt : why_not_its_map(file.status, process))
        return {{},
                {fmt::format("{} {}, so it is not used", path, *doubt),
                 "remove it, and have the process write its own; --symfs / takes it as it is"}};
    return {
        read_whole(file), {path + " is too large, or unreadable", map_hint}, running.has_value()};
}

// Where lines overlap the later one wins, so the more trustworthy part goes last.
std::optional<std::string> merged(std::optional<std::string> stored, MapOnDisk& on_disk,
                                  bool is_chosen) {
    if (!stored || (on_disk.text && is_chosen))
        return std::move(on_disk.text);
    if (!on_disk.text || *on_disk.text == *stored)
        return stored;
    // A log has grown since the run, perhaps by lines that were still in a buffer.
    if (on_disk.text->starts_with(*stored)) {
        const size_t whole_lines = stored->rfind('\n') + 1;
        return on_disk.text->substr(whole_lines) + '\n' + stored->substr(0, whole_lines);
    }
    // The process was asked for a fresh list after the run, as a JVM is with jcmd.
    return on_disk.is_of_running ? *stored + '\n' + *on_disk.text : stored;
}

}  // namespace

std::optional<ProcessIdentity> identity_of_running(int pid) {
    const std::string directory = proc_directory(pid);
    const std::string status = read_text(directory + "/status").value_or("");
    const std::string stat = read_text(directory + "/stat").value_or("");
    const std::vector<int> pids = status_numbers(status, "NSpid");
    const std::vector<int> users = status_numbers(status, "Uid");
    // The start is the twentieth field after the name, in clock ticks since the boot.
    const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), " ");
    if (users.empty() || fields.size() < 20)
        return std::nullopt;
    const uint64_t tick = 1'000'000'000 / static_cast<uint64_t>(sysconf(_SC_CLK_TCK));
    const uint64_t boot = nanoseconds_now(CLOCK_REALTIME) - nanoseconds_now(CLOCK_BOOTTIME);
    // The last of the ids is the one that its files get.
    return ProcessIdentity{pids.empty() ? pid : pids.back(), static_cast<uint32_t>(users.back()),
                           boot + parse_unsigned(fields[19]).value_or(0) * tick};
}

std::optional<std::string> why_not_its_map(const struct stat& map, const ProcessIdentity& process) {
    if (process.user && map.st_uid != *process.user && is_stranger(map.st_uid))
        return fmt::format("belongs to {}, and the process to {}", user_name(map.st_uid),
                           user_name(*process.user));
    if (map.st_nlink > 1)
        return "is a hard link to another file";
    // Some file systems keep only whole seconds.
    const uint64_t slack = map.st_mtim.tv_nsec == 0 ? 1'000'000'000 : clock_slack;
    if (nanoseconds_of(map.st_mtim) + slack < process.started)
        return "is older than the process";
    return std::nullopt;
}

Loaded load_jit_map(const ObjectSpec& spec, const Locator& locator) {
    MapOnDisk on_disk = read_from_disk(spec, locator);
    std::optional<std::string> content =
        merged(spec.process != nullptr && !spec.process->packed_map.empty()
                   ? unpack_frame(spec.process->packed_map, largest_list_of_symbols)
                   : std::nullopt,
               on_disk, locator.has_symfs());
    if (!content && on_disk.is_missing && spec.has_jitdump)
        return {};
    if (!content)
        return {nullptr, on_disk.failure, {}};

    // Left in the file's order, code that reuses memory hides what was there before.
    const auto text = std::make_shared<const std::string>(std::move(*content));
    std::vector<Symbol> symbols;
    for (std::string_view rest = *text; !rest.empty();) {
        std::string_view line = take_line(rest);
        const std::optional<uint64_t> start = take_hex_field(line);
        const std::optional<uint64_t> size = take_hex_field(line);
        if (start && size && !line.empty())
            symbols.push_back({*start, end_of(*start, std::max<uint64_t>(*size, 1)), line});
    }
    if (symbols.empty())
        return failed(locator.rooted(spec.path) + " lists no symbols", map_hint);
    Loaded result;
    result.binary = std::make_unique<LoadedObject>(std::move(symbols), NameOwners{text});
    result.binary->origin.text = text;
    return result;
}

}  // namespace perfx
