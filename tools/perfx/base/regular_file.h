// SPDX-License-Identifier: GPL-2.0
// The one rule for every file that a recording leads to. Its paths may name anything, and perfx
// may run as root. So a file is opened only if each other user who had a say in choosing it could
// read it too: the recording's owner, and the owner of each symbolic link on the way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <sys/stat.h>

#include "base/file.h"

namespace perfx {

// This user owns nothing and is in no group, and so may read only what everybody may.
inline constexpr uid_t anybody = static_cast<uid_t>(-1);

struct RegularFile {
    Fd fd;
    uint64_t size = 0;
    // If there is no fd: why, in words that follow the path.
    std::string failure;
    bool missing = false;
    struct stat status {};
    // Who chose its content, and so any paths in it. It is `anybody` if that is not known.
    uid_t supplier = anybody;
};

// Refuses whatever could block or have an effect: FIFOs, devices and the empty files of /proc.
// `chooser` is the owner of the recording that gave the path.
RegularFile open_regular(const std::string& path, std::optional<uid_t> chooser = {});

// The owner, unless everybody may write the file.
uid_t supplier_of(const struct stat& file);
// A copy belongs to whoever made it, so it keeps the supplier of its original in an extended
// attribute. Not every file system has those, and perf's copies have none.
void note_supplier(const Fd& copy, uid_t supplier);
std::optional<uid_t> noted_supplier(const Fd& copy);

inline constexpr size_t largest_list_of_symbols = size_t{1} << 30;
// The content, unless it is larger than that.
std::optional<std::string> read_whole(const RegularFile& file);

// All that `path` gives, whatever its kind. Nothing, with errno set, if it is unreadable.
std::optional<std::string> read_trusted(const std::string& path, size_t expected_size);

}  // namespace perfx
