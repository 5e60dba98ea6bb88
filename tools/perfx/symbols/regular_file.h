// SPDX-License-Identifier: GPL-2.0
// Paths come from recordings, so they may name anything.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/file.h"

namespace perfx {

struct RegularFile {
    Fd fd;
    uint64_t size = 0;
    // If there is no fd: why, in words that follow the path.
    std::string failure;
    bool missing = false;
};

// Refuses whatever could block or have an effect: FIFOs, devices and the empty files of /proc.
RegularFile open_regular(const std::string& path);

// The content, unless it is too large to be a list of symbols.
std::optional<std::string> read_whole(const RegularFile& file);

// All that `path` gives, whatever its kind. Nothing, with errno set, if it is unreadable.
std::optional<std::string> read_trusted(const std::string& path, size_t expected_size);

}  // namespace perfx
