// SPDX-License-Identifier: GPL-2.0
// Reads a tar file, plain or compressed with zstd. It never touches the file system.
#pragma once

#include <functional>
#include <string>

#include "base/progress.h"
#include "perfdata/input.h"

namespace perfx {

struct TarEntry {
    enum class Kind { file, directory, link, special };

    Kind kind;
    // As stored, so it may be anything.
    std::string name;
    uint64_t size;
};

// By its first bytes. Also true for zstd that ends too early to tell.
bool is_tar(const Input& input);

// Calls `visit` for each entry, and appends the entry's content to what that returns, if not null.
// Throws if the file is damaged or cut short, or once it has given more than `most_bytes`.
void read_tar(const Input& input, uint64_t most_bytes, Progress& progress,
              const std::function<Input*(const TarEntry&)>& visit);

}  // namespace perfx
