// SPDX-License-Identifier: GPL-2.0
// Makes a recording's symbols outlast its binaries.
//
// A sampled binary is copied to the build-id cache, with its debug files. One that has no build id
// goes under its content id, which the recording stores. A large one that few samples touch is
// not worth its room there, so the recording itself gets the names of those samples.
#pragma once

#include "perfdata/features.h"
#include "recorder/mapped_files.h"
#include "symbols/cache/build_id_cache.h"

namespace perfx {

class BinaryKeeper {
public:
    // A binary as the recording names it, and how it was sampled.
    struct Use {
        // Nothing if that is not known.
        std::optional<uint64_t> samples;
        // Only for a binary of large_paths().
        std::set<uint64_t> symbol_addresses;
    };
    // By path and build id.
    using Uses = std::map<std::pair<std::string, BuildId>, Use>;

    // With `spares_reachable`, what this machine's readers can find by themselves is not copied.
    BinaryKeeper(const MappedFiles& files, bool copies, bool spares_reachable);

    // The id for a mapping of the vdso.
    BuildId vdso_id(const MmapRecord& map) const;

    // These two are for when the samples cannot tell: all binaries, and all that may not be there
    // for a reader.
    Uses mapped() const;
    Uses at_risk() const;
    // The paths of those that may be too large to copy.
    std::set<std::string> large_paths() const;

    // Decides what becomes of each, and adds to the header what a reader needs to know of that.
    void describe(const Uses& uses, Features& features);
    // Then copies them to the cache. Returns why some of their symbols are at risk.
    std::vector<Error> copy(const Uses& uses);

private:
    struct Copy {
        const MappedFile* file;
        BuildId id;
    };

    BuildId plan(const MappedFile& file, const Use& use, KeptNames& names);
    std::vector<DebugFile> debug_files_now(const MappedFile& file, const Fd& program) const;
    void copy_program(const Copy& copy);

    const MappedFiles& files_;
    const bool copies_;
    const bool spares_reachable_;
    const uint64_t cache_limit_;
    const uint64_t started_;
    const BuildId vdso_ = own_vdso_build_id();
    const BuildIdCache cache_;
    const Locator locator_{SymbolSources()};
    // What this run may still add to the cache.
    uint64_t room_;
    std::vector<Copy> planned_;
    // By id and size.
    std::set<std::pair<BuildId, size_t>> is_planned_;
    std::vector<Error> problems_;
};

}  // namespace perfx
