// SPDX-License-Identifier: GPL-2.0
// How the kernel names the file of a mapping.
#pragma once

#include <cstdint>
#include <string_view>
#include <sys/stat.h>

namespace perfx {

// The kernel puts this after the path of a file that has been removed.
inline constexpr std::string_view deleted_mark = " (deleted)";

inline std::string_view without_deleted(std::string_view path) {
    return path.substr(0, path.size() - (path.ends_with(deleted_mark) ? deleted_mark.size() : 0));
}

// overlayfs and btrfs report another device than a mapping has, so that is not compared. overlayfs
// can also put the number of a layer in the inode's upper bits.
inline bool has_inode(const struct stat& file, uint64_t mapped_inode) {
    return static_cast<uint32_t>(file.st_ino) == static_cast<uint32_t>(mapped_inode);
}

}  // namespace perfx
