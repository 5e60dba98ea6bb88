// SPDX-License-Identifier: GPL-2.0
#include "analysis/memory/file_numbers.h"

#include "base/mapped_file.h"

namespace perfx {

FileNumbers::Key FileNumbers::key_of(const Inode& inode, std::string_view path) {
    // A SysV segment's id stands in for its inode, on the device that memfds are numbered on too.
    const bool needs_path = !inode.is_known() || kind_of_mapping(path, true) == DataKind::sysv_shm;
    return {inode.device, inode.number, needs_path ? without_deleted(path) : "", inode.generation};
}

std::optional<uint32_t> FileNumbers::find(const Inode& inode, std::string_view path) const {
    const auto found = numbers_.find(key_of(inode, path));
    return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

// /proc gives no generation, so a generation of 0 means the first file that had the inode.
uint32_t FileNumbers::add(const Inode& inode, std::string_view path) {
    if (const auto known = find(inode, path))
        return *known;
    const Inode timeless = {inode.device, inode.number, 0};
    auto number = find(timeless, path);
    if (!number || has_generation_[*number]) {
        number = files_.size();
        const DataKind kind = kind_of_mapping(path, true);
        files_.push_back({path, kind, inode.is_known() && kind != DataKind::device});
        has_generation_.push_back(false);
    }
    has_generation_[*number] = inode.generation != 0;
    numbers_.emplace(key_of(timeless, path), *number);
    numbers_.emplace(key_of(inode, path), *number);
    return *number;
}

}  // namespace perfx
