// SPDX-License-Identifier: GPL-2.0
// Adds to perf's cache of binaries, so that a recording keeps its symbols when they change or go.
#pragma once

#include <optional>
#include <string>

#include "base/build_id.h"
#include "base/error.h"
#include "base/file.h"

namespace perfx {

// Each method does nothing if the cache has that id already, and returns why if it fails.
// Entries are copies, never links, and appear whole or not at all.
class BuildIdCache {
public:
    // In $PERF_BUILDID_DIR, or ~/.debug.
    BuildIdCache();

    // `file` is open for reading, and is refused unless it has `id`. `path` is as recorded.
    std::optional<Error> add_file(const BuildId& id, const std::string& path, const Fd& file) const;
    // This machine's own.
    std::optional<Error> add_kallsyms(const BuildId& kernel) const;
    std::optional<Error> add_vdso() const;

    bool has(const BuildId& id) const;

private:
    std::string directory_;
};

// Empty if it has none, or is no ELF file.
BuildId build_id_of_file(const Fd& file);
BuildId own_vdso_build_id();

}  // namespace perfx
