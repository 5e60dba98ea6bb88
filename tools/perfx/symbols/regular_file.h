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

struct RegularFile {
    Fd fd;
    uint64_t size = 0;
    // If there is no fd: why, in words that follow the path.
    std::string failure;
    bool missing = false;
    struct stat status {};
};

// Refuses whatever could block or have an effect: FIFOs, devices and the empty files of /proc.
// `chooser` is the owner of the recording that gave the path.
RegularFile open_regular(const std::string& path, std::optional<uid_t> chooser = {});

inline constexpr size_t largest_list_of_symbols = size_t{1} << 30;
// The content, unless it is larger than that.
std::optional<std::string> read_whole(const RegularFile& file);

// All that `path` gives, whatever its kind. Nothing, with errno set, if it is unreadable.
std::optional<std::string> read_trusted(const std::string& path, size_t expected_size);

}  // namespace perfx
