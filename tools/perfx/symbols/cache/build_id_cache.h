// SPDX-License-Identifier: GPL-2.0
// Adds to perf's cache of binaries, so that a recording keeps its symbols when they change or go.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "base/build_id.h"
#include "base/error.h"
#include "base/file.h"
#include "symbols/elf_file.h"
#include "symbols/running_kernel.h"

namespace perfx {

// Each method does nothing if the cache has that id already, and returns why if it fails.
// Entries are copies, never links, appear whole or not at all, and only their owner can read them.
class BuildIdCache {
public:
    // In $PERF_BUILDID_DIR, or ~/.debug.
    BuildIdCache();
    BuildIdCache(std::string directory, RunningKernel running);

    // `file` is open for reading, and is refused unless it has the build id or content id `id`.
    // `path` is as recorded, and `supplier` as in RegularFile.
    std::optional<Error> add_file(const BuildId& id, const std::string& path, const Fd& file,
                                  uid_t supplier = anybody) const;
    // The separate debug file of the binary with that id.
    std::optional<Error> add_debug_file(const BuildId& id, const std::string& path, const Fd& file,
                                        uid_t supplier = anybody) const;
    // This machine's own. With the kernel's list cached, it still adds where the modules are now.
    std::optional<Error> add_kallsyms(const BuildId& kernel) const;
    std::optional<Error> add_vdso() const;

    // Whether it has a copy that tells as much as `file`, which has `id`. A hard link does not
    // count, as it changes with its original. Asking counts as a use.
    bool covers(const BuildId& id, const Fd& file, std::string_view kind = "elf") const;

    // After adding: calls trim_cache(), unless nothing was new.
    void trim(uint64_t limit, uint64_t used_since) const;

private:
    using Writer = std::function<bool(const Fd&)>;

    std::string link_path(const BuildId& id) const;
    // `write` returns false, with errno set, or throws.
    void store(const BuildId& id, std::string_view path, std::string_view name,
               const Writer& write) const;
    void store_text(const BuildId& id, std::string_view path, std::string_view name,
                    std::string_view text) const;
    std::string make_entry(const BuildId& id, std::string_view path) const;
    void store_kallsyms(const BuildId& kernel) const;

    std::string directory_;
    RunningKernel running_;
    mutable std::atomic<bool> has_grown_ = false;
};

// Null if it is no ELF file.
ElfPointer elf_of(const Fd& fd, const std::string& path = {});
BuildId own_vdso_build_id();

}  // namespace perfx
