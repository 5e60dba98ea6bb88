// SPDX-License-Identifier: GPL-2.0
#include "live/host/tracefs.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fmt/core.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/privilege.h"
#include "base/text.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

std::string permission_hint() {
    return as_root() +
           ", or let your group read it: mount -o remount,gid=GROUP,mode=750 /sys/kernel/tracing";
}

Fd mount_detached() {
    const Fd context(static_cast<int>(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
    if (!context ||
        syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
        return {};
    return Fd(static_cast<int>(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, 0)));
}

std::vector<std::string> entries_matching(const std::string& directory, std::string_view pattern) {
    if (!is_glob(pattern))
        return {std::string(pattern)};
    auto names = list_directory(directory);
    std::erase_if(names, [&](const std::string& name) { return !glob_match(pattern, name); });
    return names;
}

}  // namespace

Tracefs::Tracefs() {
    const std::string usual = sysfs_path("kernel/tracing");
    bool denied = false;
    for (const std::string& root : {usual, sysfs_path("kernel/debug/tracing")}) {
        events_ = root + "/events";
        if (access(events_.c_str(), R_OK | X_OK) == 0)
            return;
        denied |= errno == EACCES && root == usual;
    }
    if (denied) {
        problem_.emplace(fmt::format("no permission to read the tracepoints in {}", usual),
                         permission_hint());
        return;
    }

    private_mount_ = mount_detached();
    const int error = errno;
    if (private_mount_) {
        events_ = fmt::format("/proc/self/fd/{}/events", private_mount_.get());
        return;
    }
    throw_if_out_of_descriptors(error);
    if (error == ENODEV)
        problem_.emplace("this kernel has no tracepoints", "build it with CONFIG_EVENT_TRACING");
    else if (error == EPERM)
        problem_.emplace("no permission to mount tracefs, which has the tracepoints", as_root());
    else
        problem_.emplace(
            fmt::format("tracefs is not mounted, and mounting it failed: {}", strerror(error)),
            "as root, run: mount -t tracefs tracefs /sys/kernel/tracing");
}

std::vector<std::string> Tracefs::matching(std::string_view system_pattern,
                                           std::string_view name_pattern) const {
    std::vector<std::string> found;
    for (const std::string& system : entries_matching(events_, system_pattern)) {
        const std::string directory = fmt::format("{}/{}", events_, system);
        for (const std::string& name : entries_matching(directory, name_pattern)) {
            if (access(fmt::format("{}/{}/id", directory, name).c_str(), F_OK) == 0)
                found.push_back(fmt::format("{}:{}", system, name));
        }
    }
    return found;
}

std::string Tracefs::read(std::string_view tracepoint, std::string_view file) const {
    if (problem_)
        throw Error(*problem_);
    std::string directory(tracepoint);
    std::replace(directory.begin(), directory.end(), ':', '/');
    if (const auto text = read_text(fmt::format("{}/{}/{}", events_, directory, file)))
        return *text;
    const int error = errno;
    throw Error(fmt::format("cannot read the tracepoint {}: {}", tracepoint, strerror(error)),
                error == EACCES ? permission_hint() : "see `perfx list tracepoint`");
}

uint64_t Tracefs::id(std::string_view tracepoint) const {
    if (const auto number = parse_unsigned(read(tracepoint, "id")))
        return *number;
    throw Error(fmt::format("the id of the tracepoint {} is not a number", tracepoint));
}

std::string Tracefs::format(std::string_view tracepoint) const {
    return read(tracepoint, "format") + "\n";
}

TracingFiles Tracefs::files_for(const std::set<std::string>& tracepoints) const {
    // `start` is the space that read_text() takes away.
    const auto whole = [&](std::string_view name, std::string_view start) {
        const auto text = read_text(fmt::format("{}/{}", events_, name));
        return text && !text->empty() ? fmt::format("{}{}\n", start, *text) : "";
    };
    TracingFiles files = {
        whole("header_page", "\t"), whole("header_event", ""), whole("../printk_formats", ""), {}};
    for (const std::string& name : tracepoints)
        files.formats[name.substr(0, name.find(':'))].push_back(format(name));
    return files;
}

}  // namespace perfx
