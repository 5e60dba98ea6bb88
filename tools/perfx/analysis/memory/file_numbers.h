// SPDX-License-Identifier: GPL-2.0
// Tells which mappings are of one file or segment. Paths cannot: all shared anonymous memory is
// "/dev/zero (deleted)", and one file has many names.
#pragma once

#include <map>

#include "analysis/session/address_space.h"

namespace perfx {

class FileNumbers {
public:
    struct File {
        // Of its first mapping.
        std::string_view path;
        DataKind kind;
        // An offset in it is the same memory for every process. That is not so of a device, and
        // cannot be told without an inode.
        bool offsets_agree;
    };

    // Files must come in order of time. The path must outlive this.
    uint32_t add(const Inode& inode, std::string_view path);
    std::optional<uint32_t> find(const Inode& inode, std::string_view path) const;

    const File& operator[](uint32_t number) const { return files_[number]; }
    size_t size() const { return files_.size(); }

private:
    // The device, the inode's number, a path where those do not suffice, and the generation.
    using Key = std::tuple<uint64_t, uint64_t, std::string_view, uint64_t>;

    static Key key_of(const Inode& inode, std::string_view path);

    std::map<Key, uint32_t> numbers_;
    std::vector<File> files_;
    // For each file, whether a mapping has told its generation.
    std::vector<bool> has_generation_;
};

}  // namespace perfx
