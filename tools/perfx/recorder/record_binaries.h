// SPDX-License-Identifier: GPL-2.0
// Makes a recording's symbols outlast its binaries.
#pragma once

#include <map>
#include <set>

#include "base/file.h"
#include "perfdata/records.h"

namespace perfx {

// A container's file can be reached only while its process lives, and any file may be deleted
// before the end. So each is opened when it is first mapped, and copied if it was sampled.
class BinaryKeeper {
public:
    using Listed = std::set<std::pair<std::string, BuildId>>;

    explicit BinaryKeeper(bool copies);

    // The build id for a mapping's record, or nothing if it has none. A file that was mapped
    // before the recording began stays closed, unless only its process can reach it.
    BuildId identify(const MmapRecord& map, bool is_new);
    // How many different binaries have been seen.
    size_t count() const { return known_.size(); }

    // By path and id, as the header lists them.
    Listed mapped() const;
    // Those that are not at their paths now.
    Listed unreachable() const;
    std::vector<BuildIdRecord> header_entries(const Listed& binaries) const;
    // Copies them to the build-id cache. Returns why some of their symbols are at risk.
    std::vector<Error> keep(const Listed& binaries);

private:
    struct Known {
        std::string path;
        // The last process that mapped it, and where.
        int pid = 0;
        uint64_t start = 0;
        uint64_t size = 0;
        Fd held;
        // It has been seen at its path, or is held.
        bool is_safe = false;
    };

    BuildId read_id(const MmapRecord& map);
    Fd without_its_mount(Fd file, int pid);
    std::optional<Error> keep_file(const std::string& path, const BuildId& id);

    bool copies_;
    size_t may_hold_;
    off_t may_copy_ = 512 << 20;
    BuildId vdso_;
    std::map<BuildId, Known> known_;
    // By device and inode, for the mappings that come without an id.
    std::map<std::tuple<uint32_t, uint32_t, uint64_t, uint64_t>, BuildId> ids_;
    // Paths of mapped code that has no id, and whether that is another file than ours there.
    std::map<std::string, bool> without_id_;
};

}  // namespace perfx
