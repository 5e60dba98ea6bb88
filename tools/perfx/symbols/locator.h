// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "symbols/elf_file.h"
#include "symbols/symbols.h"

namespace perfx {

// A file that passed its checks, or why it did not.
struct Found {
    ElfPointer file;
    // A clause that starts with the path.
    std::string failure;
    bool missing = false;
};

// Knows where files may be, and refuses any that is not the recorded one.
class Locator {
public:
    explicit Locator(const SymbolSources& sources);

    bool has_symfs() const { return !symfs_.empty(); }
    // Where a path of the recorded machine is on this one.
    std::string rooted(std::string_view path) const;
    // Where perf's caches would keep `kind` ("elf", "debug", "vdso" or "kallsyms") for `id`.
    std::vector<std::string> cached(const BuildId& id, std::string_view kind) const;
    // Every path that is named after `id`.
    std::vector<std::string> by_build_id(const BuildId& id, std::string_view kind = "elf") const;

    // The file must have the build id `id`, or with none, suit the recorded architecture.
    Found open(const std::string& path, const BuildId& id, bool maybe_compressed = false) const;

    // The file that has what was stripped from `runtime`, which was recorded as `path`. Or null.
    ElfPointer debug_file(const ElfFile& runtime, const std::string& path) const;
    // The file that the .gnu_debugaltlink of `debug` names. Or null.
    ElfPointer shared_debug_file(const ElfFile& debug, std::string_view name,
                                 const BuildId& id) const;

private:
    std::string symfs_;
    std::string architecture_;
    std::vector<std::string> caches_;
};

}  // namespace perfx
