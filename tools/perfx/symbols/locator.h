// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/debuginfod.h"
#include "symbols/elf_file.h"
#include "symbols/symbols.h"

namespace perfx {

// A file that passed its checks, or why it did not.
struct Found {
    ElfPointer file;
    // A clause that starts with the path.
    std::string failure;
    bool missing = false;
    // What was refused only for its architecture.
    ElfPointer foreign = nullptr;
};

// Knows where files may be, and refuses any that is not the recorded one.
class Locator {
public:
    explicit Locator(const SymbolSources& sources);

    // Then what this machine has at a recorded path means nothing. An archive serves as one.
    bool has_symfs() const { return !symfs_.empty() || archive_; }
    // Where a path of the recorded machine is on this one. A path in an archive is
    // "ARCHIVE:NAME", which only this class can open.
    std::string rooted(std::string_view path) const;
    // Where perf's caches would keep `kind` ("elf", "debug", "vdso" or "kallsyms") for `id`.
    std::vector<std::string> cached(const BuildId& id, std::string_view kind) const;
    // Those of the archive's files for `id` whose kind starts with `kind`.
    std::vector<std::string> archived(const BuildId& id, std::string_view kind) const;
    // Every path that is named after `id`.
    std::vector<std::string> by_build_id(const BuildId& id, std::string_view kind = "elf") const;

    RegularFile open_file(const std::string& path) const;
    // The file must have the build id or content id `id`, or with none, suit the recorded
    // architecture.
    Found open(const std::string& path, const BuildId& id, bool maybe_compressed = false) const;

    // The file that has what was stripped from `runtime`, which was recorded as `path`. Or null.
    // Without a build id, it is cached under the `content_id` of `runtime`.
    ElfPointer debug_file(const ElfFile& runtime, const std::string& path,
                          const BuildId& content_id = {}) const;
    // The file to which dwz moved a part of `debug`, downloaded if need be. Or null.
    ElfPointer shared_debug_file(const ElfFile& debug) const;

    bool can_download() const { return debuginfod_ != nullptr; }
    // Null unless debuginfod has a file with that build id. `path` names the binary in messages.
    ElfPointer download(Debuginfod::Kind kind, const BuildId& id, const std::string& path) const;

    // As in SymbolSources.
    uint64_t written_here() const { return written_here_; }

private:
    Found check(const RegularFile& regular, const std::string& path, const BuildId& id,
                bool maybe_compressed) const;
    RegularFile open_outside_archive(const std::string& path) const;
    bool was_named_by_the_user(std::string_view path) const;

    std::optional<uid_t> owner_;
    uint64_t written_here_;
    // Those of the files and directories in the options that were given.
    std::vector<std::string> named_;
    std::string symfs_;
    std::string architecture_;
    std::vector<std::string> caches_;
    std::shared_ptr<Debuginfod> debuginfod_;
    std::shared_ptr<const Archive> archive_;
    // The names in the archive's cache, by the id that their directory is named after.
    std::multimap<BuildId, std::string_view> archived_;
};

// With no "." or "..", and a slash first. So it cannot climb out of what is put before it.
std::string normalized_from_root(std::string_view path);

}  // namespace perfx
