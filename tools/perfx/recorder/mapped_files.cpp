// SPDX-License-Identifier: GPL-2.0
#include "recorder/mapped_files.h"

#include <array>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path_walk.h"
#include "base/proc_pids.h"
#include "live/events/perf_clock.h"
#include "symbols/build_id_cache.h"
#include "symbols/program.h"

namespace perfx {
namespace {

bool are_same_paths(const std::string& first, const std::string& second) {
    struct stat a {
    }, b{};
    return stat(first.c_str(), &a) == 0 && stat(second.c_str(), &b) == 0 && is_same_file(a, b);
}

bool has_inode_of(const struct stat& status, const MmapRecord& map) {
    // overlayfs can put the number of a layer in the upper bits.
    return static_cast<uint32_t>(status.st_ino) == static_cast<uint32_t>(map.inode);
}

// A file system gives the number of a removed file to the next, with another generation.
bool is_mapped_file(const RegularFile& file, const MmapRecord& map) {
    long generation = 0;
    return has_inode_of(file.status, map) &&
           (map.generation == 0 || ioctl(file.fd.get(), FS_IOC_GETVERSION, &generation) != 0 ||
            static_cast<uint32_t>(generation) == map.generation);
}

bool has_same_content(const struct stat& a, const struct stat& b) {
    return a.st_size == b.st_size && nanoseconds_of(a.st_mtim) == nanoseconds_of(b.st_mtim);
}

// If no way leads to the file, `missing` says that its path has nothing, or another file.
RegularFile open_mapped(const MappedFile& mapped) {
    const MmapRecord& map = mapped.map;
    const std::string process = proc_directory(map.pid);
    bool is_gone = false;
    for (const std::string& way :
         {fmt::format("{}/root{}", process, mapped.path),
          fmt::format("{}/map_files/{:x}-{:x}", process, map.start, map.start + map.size),
          process + "/exe", mapped.path}) {
        RegularFile file = open_regular(way);
        if (file.fd && is_mapped_file(file, map))
            return file;
        is_gone = file.fd || file.missing;
    }
    // A file with no name, such as a memfd, is most often still open in the process.
    if (mapped.path.ends_with(" (deleted)")) {
        for (const std::string& number : list_directory(process + "/fd")) {
            const std::string way = fmt::format("{}/fd/{}", process, number);
            if (struct stat status{}; stat(way.c_str(), &status) != 0 || !has_inode_of(status, map))
                continue;
            if (RegularFile file = open_regular(way); file.fd && is_mapped_file(file, map))
                return file;
        }
    }
    return {.fd = {}, .size = 0, .failure = {}, .missing = is_gone};
}

// Nobody unmounts a root file system from under its processes.
bool is_on_a_root(const struct stat& file, int pid) {
    return std::ranges::any_of(
        std::array{std::string("/"), proc_directory(pid) + "/root/"}, [&](const std::string& path) {
            struct stat root {};
            return stat(path.c_str(), &root) == 0 && root.st_dev == file.st_dev;
        });
}

}  // namespace

bool MappedFile::has_code_in(const MmapRecord& mapping) const {
    return std::ranges::any_of(segments, [&](const GElf_Phdr& segment) {
        return (segment.p_flags & PF_X) != 0 && segment.p_offset < mapping.offset + mapping.size &&
               mapping.offset < segment.p_offset + segment.p_filesz;
    });
}

MappedFiles::MappedFiles(bool holds, std::optional<clockid_t> clock)
    : holds_(holds),
      clock_(clock),
      started_(nanoseconds_now(CLOCK_REALTIME_COARSE)),
      may_hold_(descriptors_to_spare()) {}

const MappedFile* MappedFiles::identify(const MmapRecord& map, uint64_t time) {
    const bool is_executable = (map.protection & PROT_EXEC) != 0;
    if (map.is_anonymous() || !map.path.starts_with('/') || map.path.starts_with("//") ||
        (!is_executable && (map.flags & MAP_SHARED) != 0))
        return nullptr;

    MappedFile*& file = latest_[{map.major, map.minor, map.inode, map.generation}];
    const bool is_new_version = file == nullptr || is_another_version(*file, map, time);
    if (is_new_version) {
        file = &files_.emplace_back();
        file->since = time;
    }
    // The process that mapped it first may have been gone too soon.
    const bool needs_reading = is_new_version || file->kind == MappedFile::Kind::lost ||
                               file->kind == MappedFile::Kind::unknown;
    if (needs_reading)
        file->path = map.path;
    file->map = map;
    file->map.path = {};
    if (needs_reading)
        read(*file, time);
    if (is_executable && (!std::exchange(file->was_executable, true) || needs_reading) && holds_ &&
        file->kind == MappedFile::Kind::program)
        hold(*file, time != 0);
    return file;
}

bool MappedFiles::is_another_version(const MappedFile& file, const MmapRecord& map,
                                     uint64_t time) const {
    struct stat now {};
    const auto is_at = [&](const std::string& path) {
        return stat(path.c_str(), &now) == 0 && has_inode_of(now, map);
    };
    const std::string path(map.path);
    // One that could not be opened has no size, and any file differs from that.
    return file.kind != MappedFile::Kind::other && file.kind != MappedFile::Kind::unknown &&
           (is_at(path) || is_at(fmt::format("{}/root{}", proc_directory(map.pid), path))) &&
           !has_same_content(now, file.status) && !has_changed_since(now, time);
}

bool MappedFiles::has_changed_since(const struct stat& status, uint64_t time) const {
    // CPUs' clocks differ a little, and a file server's may be far ahead.
    constexpr uint64_t slack = 500'000;
    const uint64_t changed = nanoseconds_of(status.st_mtim);
    return time != 0 && changed >= started_ && changed <= nanoseconds_now(CLOCK_REALTIME) &&
           changed > time_of_day_at(time, clock_).value_or(changed) + slack;
}

void MappedFiles::read(MappedFile& file, uint64_t time) const {
    using enum MappedFile::Kind;
    const RegularFile opened = open_mapped(file);
    const ElfPointer elf = opened.fd ? ElfFile::map(opened, file.path, false) : nullptr;
    file.kind = !opened.fd                               ? opened.missing ? lost : unknown
                : !elf                                   ? other
                : has_changed_since(opened.status, time) ? lost
                                                         : program;
    if (file.kind != program)
        return;
    file.build_id = elf->build_id();
    file.status = opened.status;
    file.segments = elf->segments();
}

void MappedFiles::hold(MappedFile& file, bool is_new) {
    Fd program = may_hold_ > 0 ? reopen(file) : Fd();
    if (!program)
        return;
    const int pid = file.map.pid;
    if (has_another_root(pid)) {
        SymbolSources sources;
        sources.symfs = proc_directory(pid) + "/root";
        file.debug_files = debug_files_of(file, program, Locator(sources));
        for (DebugFile& debug : *file.debug_files) {
            debug.fd = copy_in_memory(std::move(debug.fd));
            may_hold_ -= may_hold_ > 1 ? 1 : 0;
        }
    }
    // An open file keeps its file system from being unmounted, and changes if it is overwritten.
    const bool keeps_a_mount = !is_on_a_root(file.status, pid);
    struct stat at_path {};
    if (keeps_a_mount && !is_new && stat(file.path.c_str(), &at_path) == 0 &&
        is_same_file(at_path, file.status))
        return;
    const bool needs_a_copy = keeps_a_mount || (is_new && !is_of_a_package(file.path));
    if (needs_a_copy && BuildIdCache().covers(file.build_id, program))
        return;
    file.held = needs_a_copy ? copy_in_memory(std::move(program)) : std::move(program);
    may_hold_--;
}

// Returns the file itself if a copy would take too long, or too much memory.
Fd MappedFiles::copy_in_memory(Fd file) {
    constexpr off_t largest = 32 << 20;
    struct stat before {
    }, after{};
    if (fstat(file.get(), &before) != 0 || before.st_size > std::min(largest, may_copy_))
        return file;
    // The copy gets the file's times, so that it passes the same checks.
    Fd copy(memfd_create("binary", MFD_CLOEXEC));
    const std::array times = {before.st_atim, before.st_mtim};
    if (!copy || !copy_content(file, copy) || futimens(copy.get(), times.data()) != 0 ||
        fstat(file.get(), &after) != 0 || !has_same_content(before, after))
        return file;
    may_copy_ -= before.st_size;
    return copy;
}

Fd MappedFiles::reopen(const MappedFile& file) {
    const auto is_it = [&](const Fd& fd, bool is_that_inode) {
        struct stat now {};
        if (!fd || fstat(fd.get(), &now) != 0)
            return false;
        const ElfPointer elf = file.build_id.empty() ? nullptr : elf_of(fd);
        return elf ? elf->has_id(file.build_id)
                   : is_that_inode && has_same_content(now, file.status);
    };
    if (is_it(file.held, true))
        return Fd(fcntl(file.held.get(), F_DUPFD_CLOEXEC, 0));
    if (Fd mapped = open_mapped(file).fd; is_it(mapped, true))
        return mapped;
    Fd at_path = open_regular(file.path).fd;
    return is_it(at_path, false) ? std::move(at_path) : Fd();
}

std::vector<DebugFile> MappedFiles::debug_files_of(const MappedFile& file, const Fd& program,
                                                   const Locator& locator) {
    std::vector<DebugFile> found;
    const auto add = [&](const ElfPointer& debug, const BuildId& own_id) {
        const std::string& path = debug->path();
        const size_t root = path.find("/usr/lib/debug/");
        if (root != std::string::npos && are_same_paths(path, path.substr(root)))
            return;
        if (Fd fd = locator.open_file(path).fd)
            found.push_back({own_id, std::move(fd)});
    };
    const ElfPointer runtime = elf_of(program, locator.rooted(file.path));
    const ElfPointer debug = runtime ? separate_debug_file(*runtime, file.path, locator) : nullptr;
    // A program that has symbols but no lines can be its own debug file.
    if (debug && debug->image().size() != runtime->image().size())
        add(debug, {});
    if (const ElfPointer shared =
            runtime ? locator.shared_debug_file(debug ? *debug : *runtime) : nullptr)
        add(shared, shared->build_id());
    return found;
}

bool is_of_a_package(std::string_view path) {
    return (path.starts_with("/usr/") && !path.starts_with("/usr/local/")) ||
           path.starts_with("/lib") || path.starts_with("/bin/") || path.starts_with("/sbin/");
}

bool has_another_root(int pid) {
    const std::string process = proc_directory(pid);
    return access((process + "/root/").c_str(), F_OK) == 0 &&
           !(are_same_paths(process + "/root/", "/") &&
             are_same_paths(process + "/ns/mnt", "/proc/self/ns/mnt"));
}

size_t descriptors_to_spare() {
    constexpr rlim_t most = 4096;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t used = list_directory("/proc/self/fd").size();
    return std::min(most, (limit.rlim_cur - std::min(used, limit.rlim_cur)) / 3);
}

}  // namespace perfx
