// SPDX-License-Identifier: GPL-2.0
#include "recorder/mapped_files.h"

#include <array>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mapped_file.h"
#include "base/path_walk.h"
#include "base/pending_file.h"
#include "base/proc_pids.h"
#include "live/events/perf_clock.h"
#include "symbols/cache/build_id_cache.h"
#include "symbols/program.h"

namespace perfx {
namespace {

constexpr off_t largest_copy = 32 << 20;

bool are_same_paths(const std::string& first, const std::string& second) {
    struct stat a {
    }, b{};
    return stat(first.c_str(), &a) == 0 && stat(second.c_str(), &b) == 0 && is_same_file(a, b);
}

// A file system gives the number of a removed file to the next, with another generation.
bool is_mapped_file(const RegularFile& file, const MmapRecord& map) {
    long generation = 0;
    return has_inode(file.status, map.inode) &&
           (map.generation == 0 || ioctl(file.fd.get(), FS_IOC_GETVERSION, &generation) != 0 ||
            static_cast<uint32_t>(generation) == map.generation);
}

bool has_same_content(const struct stat& a, const struct stat& b) {
    return a.st_size == b.st_size && nanoseconds_of(a.st_mtim) == nanoseconds_of(b.st_mtim);
}

// `cp -p` and reproducible builds keep the time of modification, but nothing keeps that of change.
bool is_untouched(const struct stat& a, const struct stat& b) {
    return has_same_content(a, b) && nanoseconds_of(a.st_ctim) == nanoseconds_of(b.st_ctim);
}

// The kernel lets nobody write to a program while it runs.
bool is_running_as(const struct stat& file, int pid) {
    struct stat running {};
    return stat((proc_directory(pid) + "/exe").c_str(), &running) == 0 &&
           is_same_file(running, file);
}

// Whether `fd` has the content that `file` had when it was read.
bool is_still(const MappedFile& file, const Fd& fd, bool is_that_inode) {
    struct stat now {};
    if (!fd || fstat(fd.get(), &now) != 0)
        return false;
    if (const ElfPointer elf = file.build_id.empty() ? nullptr : elf_of(fd))
        return elf->has_id(file.build_id);
    return is_that_inode &&
           (now.st_nlink == 0 ? has_same_content(now, file.status)
                              : is_untouched(now, file.status) || is_running_as(now, file.map.pid));
}

// The quick check for a further mapping of a known file.
bool is_as_it_was(const MappedFile& file, const MmapRecord& map) {
    const std::string path(map.path);
    // A JIT maps one nameless file again and again.
    if (file.kind != MappedFile::Kind::program && path == file.path &&
        ((map.protection & PROT_EXEC) == 0 ||
         (path.ends_with(deleted_mark) && map.pid == file.map.pid)))
        return true;
    struct stat now {};
    return (stat(path.c_str(), &now) == 0 && has_inode(now, map.inode) &&
            is_untouched(now, file.status)) ||
           (file.held && fstat(file.held.get(), &now) == 0 && is_untouched(now, file.status));
}

// Data that a loader maps before a program's code needs the same id. Other data is not worth
// opening.
bool may_be_a_programs_data(const MmapRecord& map) {
    struct stat status {};
    return (map.flags & MAP_SHARED) == 0 &&
           (map.path.find(".so") != std::string_view::npos ||
            stat(std::string(map.path).c_str(), &status) != 0 || !has_inode(status, map.inode) ||
            (status.st_mode & S_IXUSR) != 0);
}

// If no way leads to the file, `missing` says that its path has nothing, or another file.
RegularFile open_mapped(const MappedFile& mapped) {
    const MmapRecord& map = mapped.map;
    // Most files are at their paths here too, which is the shortest way.
    if (struct stat status{}; stat(mapped.path.c_str(), &status) == 0 &&
                              has_inode(status, map.inode) &&
                              status.st_dev == makedev(map.major, map.minor)) {
        if (RegularFile file = open_regular(mapped.path); file.fd && is_mapped_file(file, map))
            return file;
    }
    const std::string process = proc_directory(map.pid);
    bool is_gone = false;
    for (const std::string& way :
         {fmt::format("{}/root{}", process, mapped.path),
          fmt::format("{}/map_files/{:x}-{:x}", process, map.start, map.start + map.size),
          process + "/exe", mapped.path}) {
        RegularFile file = open_regular(way);
        if (file.fd && is_mapped_file(file, map))
            return file;
        is_gone = file.fd || file.missing || file.failure == "is empty";
    }
    // A file with no name, such as a memfd, is most often still open in the process. The
    // recorder itself holds the library that it preloads.
    for (const std::string& holder : {process, std::string("/proc/self")}) {
        if (!mapped.path.ends_with(deleted_mark))
            break;
        for (const std::string& number : list_directory(holder + "/fd")) {
            const std::string way = fmt::format("{}/fd/{}", holder, number);
            if (struct stat status{};
                stat(way.c_str(), &status) != 0 || !has_inode(status, map.inode) ||
                (holder != process && status.st_dev != makedev(map.major, map.minor)))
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
    if (map.is_anonymous() || !map.path.starts_with('/') || map.path.starts_with("//"))
        return nullptr;
    const std::tuple key(map.major, map.minor, map.inode, map.generation);
    const auto known = latest_.find(key);
    MappedFile* file = known != latest_.end() ? known->second : nullptr;
    if (!is_executable && file == nullptr && !may_be_a_programs_data(map))
        return nullptr;
    if (file == nullptr || !is_as_it_was(*file, map))
        latest_[key] = file = &version_for(map, time, file);

    file->map = map;
    file->map.path = {};
    if (is_executable && !std::exchange(file->was_executable, true) && holds_ &&
        file->kind == MappedFile::Kind::program)
        hold(*file, time != 0);
    return file;
}

// Reads the file, and returns `earlier` if that is the same content.
MappedFile& MappedFiles::version_for(const MmapRecord& map, uint64_t time, MappedFile* earlier) {
    using enum MappedFile::Kind;
    MappedFile now = read(map, time, earlier);
    if (earlier == nullptr)
        return files_.emplace_back(std::move(now));

    const bool was_read = earlier->kind == program || earlier->kind == other;
    const bool is_read = now.kind == program || now.kind == other;
    if (!is_read &&
        (earlier->kind != program || (is_of_a_package(now.path) && now.path == earlier->path)))
        return *earlier;
    if (is_read && !was_read && !has_changed_since(now.status, earlier->since, 0)) {
        // The process that mapped it first was gone too soon.
        now.since = earlier->since;
        now.was_read_late = true;
        return *earlier = std::move(now);
    }
    // Removing a file changes its time of change, and nothing else.
    const bool is_same_program = now.build_id == earlier->build_id &&
                                 has_same_content(now.status, earlier->status) &&
                                 (!now.build_id.empty() || now.status.st_nlink == 0 ||
                                  is_untouched(now.status, earlier->status));
    if (now.kind != earlier->kind || (now.kind == program && !is_same_program))
        return files_.emplace_back(std::move(now));
    earlier->status = now.status;
    return *earlier;
}

// Whether the file may have been written since process `pid` mapped it at that time.
bool MappedFiles::has_changed_since(const struct stat& status, uint64_t time, int pid) const {
    // CPUs' clocks differ a little, and a file server's may be far ahead.
    constexpr uint64_t slack = 500'000;
    const uint64_t changed = nanoseconds_of(status.st_nlink > 0 ? status.st_ctim : status.st_mtim);
    if (time == 0 || changed < started_ || changed > nanoseconds_now(CLOCK_REALTIME))
        return false;
    if (is_running_as(status, pid))
        return false;
    return changed > time_of_day_at(time, clock_).value_or(changed) + slack;
}

MappedFile MappedFiles::read(const MmapRecord& map, uint64_t time,
                             const MappedFile* earlier) const {
    using enum MappedFile::Kind;
    MappedFile file;
    file.path = map.path;
    file.map = map;
    file.since = time;
    RegularFile opened = open_mapped(file);
    // An inode that is held cannot have gone to another file.
    if (!opened.fd && earlier != nullptr && earlier->held)
        opened = open_regular(path_of_descriptor(earlier->held));
    if (!opened.fd) {
        file.kind = opened.missing ? lost : unknown;
        return file;
    }

    const ElfPointer elf = ElfFile::map(opened, file.path, false);
    struct stat after {};
    const bool has_changed = fstat(opened.fd.get(), &after) != 0 ||
                             !has_same_content(after, opened.status) ||
                             has_changed_since(after, time, map.pid);
    // A program that is being overwritten can be empty or half written, but a JIT's file never was
    // one.
    if (has_changed && (elf || (earlier != nullptr && earlier->kind == program))) {
        file.kind = lost;
        return file;
    }
    file.kind = elf ? program : other;
    file.status = opened.status;
    if (elf) {
        file.build_id = elf->build_id();
        file.segments = elf->segments();
        // hold() decides what becomes of it.
        if (holds_ && (map.protection & PROT_EXEC) != 0)
            file.held = std::move(opened.fd);
    }
    return file;
}

void MappedFiles::hold(MappedFile& file, bool is_new) {
    Fd program = file.held ? std::exchange(file.held, {}) : reopen(file);
    if (!program || may_hold_ == 0)
        return;
    const int pid = file.map.pid;
    if (has_another_root(pid)) {
        SymbolSources sources;
        sources.symfs = proc_directory(pid) + "/root";
        file.debug_files = debug_files_of(file, program, Locator(sources));
        for (DebugFile& debug : *file.debug_files) {
            if (Fd copy = copy_in_memory(debug.fd))
                debug.fd = std::move(copy);
            may_hold_ -= may_hold_ > 1 ? 1 : 0;
        }
    }
    // An open file keeps its file system from being unmounted, and changes if it is overwritten.
    const bool keeps_a_mount = !is_on_a_root(file.status, pid);
    struct stat at_path {};
    if (keeps_a_mount && is_of_a_package(file.path) && stat(file.path.c_str(), &at_path) == 0 &&
        is_same_file(at_path, file.status))
        return;
    const bool needs_a_copy = keeps_a_mount || (is_new && !is_of_a_package(file.path));
    const bool is_cached = needs_a_copy && BuildIdCache().covers(file.build_id, program);
    // The file may have been overwritten since it was read.
    if (Fd copy = needs_a_copy && !is_cached ? copy_in_memory(program) : Fd();
        copy && is_still(file, program, true))
        file.copy = std::move(copy);
    if (!keeps_a_mount || !(is_cached || file.copy))
        file.held = std::move(program);
    may_hold_ -= std::min<size_t>(may_hold_, (file.held ? 1 : 0) + (file.copy ? 1 : 0));
}

// The copy is invalid if it would take too long, or too much memory.
Fd MappedFiles::copy_in_memory(const Fd& file) {
    struct stat before {
    }, after{};
    if (fstat(file.get(), &before) != 0 || before.st_size > std::min(largest_copy, may_copy_))
        return {};
    Fd copy(memfd_create("binary", MFD_CLOEXEC));
    if (!copy || !copy_content(file, copy) || fstat(file.get(), &after) != 0 ||
        !has_same_content(before, after))
        return {};
    may_copy_ -= before.st_size;
    return copy;
}

Fd MappedFiles::reopen(const MappedFile& file) {
    if (file.copy)
        return Fd(fcntl(file.copy.get(), F_DUPFD_CLOEXEC, 0));
    if (is_still(file, file.held, true))
        return Fd(fcntl(file.held.get(), F_DUPFD_CLOEXEC, 0));
    if (Fd mapped = open_mapped(file).fd; is_still(file, mapped, true))
        return mapped;
    Fd at_path = open_regular(file.path).fd;
    return is_still(file, at_path, false) ? std::move(at_path) : Fd();
}

ElfPointer MappedFiles::image_of(const MappedFile& file, bool is_new) {
    ElfPointer mapped = elf_of(reopen(file));
    if (!mapped || !is_new || file.held || file.copy || file.status.st_size > largest_copy ||
        is_on_a_root(file.status, file.map.pid))
        return mapped;
    return ElfFile::from_memory(std::string(text_of(mapped->image())), file.path);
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
            found.push_back({own_id, std::move(fd), debug->supplier()});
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
    const auto differs = [&](const char* link, const char* ours) {
        struct stat a {
        }, b{};
        return stat((process + link).c_str(), &a) == 0 && stat(ours, &b) == 0 &&
               !is_same_file(a, b);
    };
    return differs("/root/", "/") || differs("/ns/mnt", "/proc/self/ns/mnt");
}

size_t descriptors_to_spare() {
    constexpr rlim_t most = 4096;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t used = list_directory("/proc/self/fd").size();
    return std::min(most, (limit.rlim_cur - std::min(used, limit.rlim_cur)) / 3);
}

}  // namespace perfx
