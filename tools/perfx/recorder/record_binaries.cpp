// SPDX-License-Identifier: GPL-2.0
#include "recorder/record_binaries.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "symbols/build_id_cache.h"
#include "symbols/regular_file.h"
#include "symbols/symbols.h"

namespace perfx {
namespace {

constexpr std::string_view kernel_path = "[kernel.kallsyms]";
constexpr std::string_view vdso_path = "[vdso]";

bool is_file(std::string_view path) {
    return path.starts_with('/') && !path.starts_with("//") && !path.starts_with("/dev/zero") &&
           !path.starts_with("/SYSV") && !path.starts_with("/anon_hugepage");
}

// The first of the ways to a mapped file that leads to one which `fits`.
template <typename Fits>
Fd open_mapped(int pid, uint64_t start, uint64_t size, const std::string& path, const Fits& fits) {
    for (const std::string& way :
         {fmt::format("/proc/{}/root{}", pid, path),
          fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, start, start + size),
          fmt::format("/proc/{}/exe", pid), path}) {
        if (RegularFile file = open_regular(way); file.fd && fits(file.fd))
            return std::move(file.fd);
    }
    return {};
}

bool has_id(const Fd& file, const BuildId& id) {
    return file && same_build_id(build_id_of_file(file), id);
}

bool has_inode(const Fd& file, uint64_t inode) {
    struct stat status {};
    return file && fstat(file.get(), &status) == 0 && status.st_ino == inode;
}

// Nobody unmounts a root file system from under its processes.
bool is_on_a_root(const struct stat& file, int pid) {
    return std::ranges::any_of(std::array{std::string("/"), fmt::format("/proc/{}/root/", pid)},
                               [&](const std::string& path) {
                                   struct stat root {};
                                   return stat(path.c_str(), &root) == 0 &&
                                          root.st_dev == file.st_dev;
                               });
}

// The events need most descriptors, and reading /proc needs some.
size_t descriptors_to_spare() {
    constexpr rlim_t most = 4096;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t used = list_directory("/proc/self/fd").size();
    return std::min(most, (limit.rlim_cur - std::min(used, limit.rlim_cur)) / 2);
}

}  // namespace

BinaryKeeper::BinaryKeeper(bool copies)
    : copies_(copies), may_hold_(descriptors_to_spare()), vdso_(own_vdso_build_id()) {}

// The kernel gives no id if the file's first page is not in memory, and /proc never does.
BuildId BinaryKeeper::read_id(const MmapRecord& map) {
    const auto key = std::tuple(map.major, map.minor, map.inode, map.generation);
    const auto found = ids_.find(key);
    if (found != ids_.end() || (map.protection & PROT_EXEC) == 0)
        return found != ids_.end() ? found->second : BuildId();

    const std::string path(map.path);
    const auto is_it = [&](const Fd& file) { return has_inode(file, map.inode); };
    const Fd file = open_mapped(map.pid, map.start, map.size, path, is_it);
    BuildId id = file ? build_id_of_file(file) : BuildId();
    if (id.empty()) {
        const RegularFile ours = open_regular(path);
        without_id_[path] |= ours.fd && !is_it(ours.fd);
    }
    if (file)
        ids_[key] = id;
    return id;
}

// An open file keeps its file system from being unmounted, which a copy in memory does not.
Fd BinaryKeeper::without_its_mount(Fd file, int pid) {
    // More would keep the recorder from its buffers for too long.
    constexpr off_t largest = 32 << 20;
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || is_on_a_root(status, pid) ||
        status.st_size > std::min(largest, may_copy_))
        return file;
    Fd copy(memfd_create("binary", MFD_CLOEXEC));
    off_t done = 0;
    while (copy && sendfile(copy.get(), file.get(), &done,
                            static_cast<size_t>(status.st_size - done)) > 0) {
    }
    if (done != status.st_size)
        return file;
    may_copy_ -= done;
    return copy;
}

BuildId BinaryKeeper::identify(const MmapRecord& map, bool is_new) {
    // A 32-bit process has another vdso than ours.
    if (map.path == vdso_path)
        return (map.start > UINT32_MAX) == (sizeof(void*) == 8) ? vdso_ : BuildId();
    if (!is_file(map.path))
        return {};
    BuildId id = map.build_id.empty() ? read_id(map) : map.build_id;
    if (id.empty() || (map.protection & PROT_EXEC) == 0)
        return id;

    Known& known = known_[id];
    if (known.is_safe)
        return id;
    known = {std::string(map.path),
             map.pid,
             map.start,
             map.size,
             {},
             !copies_ || BuildIdCache().has(id)};
    if (!known.is_safe && !is_new)
        known.is_safe = has_id(open_regular(known.path).fd, id);
    if (!known.is_safe && may_hold_ > 0) {
        known.held = open_mapped(map.pid, map.start, map.size, known.path,
                                 [&](const Fd& file) { return has_id(file, id); });
        known.held = without_its_mount(std::move(known.held), map.pid);
        known.is_safe = static_cast<bool>(known.held);
        may_hold_ -= known.is_safe ? 1 : 0;
    }
    return id;
}

BinaryKeeper::Listed BinaryKeeper::mapped() const {
    Listed all = {{std::string(kernel_path), running_kernel_build_id()},
                  {std::string(vdso_path), vdso_}};
    for (const auto& [id, known] : known_)
        all.emplace(known.path, id);
    return all;
}

BinaryKeeper::Listed BinaryKeeper::unreachable() const {
    Listed some;
    for (const auto& [id, known] : known_) {
        if (known.held && !has_id(open_regular(known.path).fd, id))
            some.emplace(known.path, id);
    }
    return some;
}

std::vector<BuildIdRecord> BinaryKeeper::header_entries(const Listed& binaries) const {
    std::vector<BuildIdRecord> entries;
    for (const auto& [path, id] : binaries) {
        // Readers would take the entry for the file of that path which has no id.
        if (id.empty() || without_id_.contains(path))
            continue;
        const bool is_user = known_.contains(id) || path == vdso_path;
        entries.push_back(
            {static_cast<unsigned>(is_user ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL), id,
             path});
    }
    return entries;
}

std::optional<Error> BinaryKeeper::keep_file(const std::string& path, const BuildId& id) {
    const BuildIdCache cache;
    if (cache.has(id))
        return std::nullopt;
    const auto is_it = [&](const Fd& file) { return has_id(file, id); };
    Known& known = known_.at(id);
    Fd file = std::move(known.held);
    if (!is_it(file))
        file = open_mapped(known.pid, known.start, known.size, path, is_it);
    if (!file)
        return Error(fmt::format("{} was gone or changed before it could be copied", path),
                     fmt::format("its symbols need a file with the build id {}; see --symfs", id));
    return cache.add_file(id, path, file);
}

std::vector<Error> BinaryKeeper::keep(const Listed& binaries) {
    std::vector<Error> problems;
    for (const auto& [path, id] : binaries) {
        std::optional<Error> problem;
        if (id.empty() && without_id_.contains(path) && without_id_[path])
            problem.emplace(fmt::format("the sampled {} has no build id and is not the file at "
                                        "that path here, so a report will give wrong names",
                                        path),
                            "link it with -Wl,--build-id, or report with --symfs");
        else if (id.empty() || !copies_)
            continue;
        else if (path == kernel_path)
            problem = BuildIdCache().add_kallsyms(id);
        else if (path == vdso_path)
            problem = BuildIdCache().add_vdso();
        else if (known_.contains(id))
            problem = keep_file(path, id);
        if (problem)
            problems.push_back(*problem);
    }
    return problems;
}

}  // namespace perfx
