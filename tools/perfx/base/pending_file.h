// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string>

#include "base/file.h"

namespace perfx {

// A file of mode 0600 that takes its name only once it is whole. Until then, whatever has that
// name is untouched.
class PendingFile {
public:
    // fd() is invalid, with errno set, on failure.
    explicit PendingFile(std::string path);
    PendingFile(const PendingFile&) = delete;
    PendingFile& operator=(const PendingFile&) = delete;
    ~PendingFile();

    // Open for reading and writing.
    const Fd& fd() const { return fd_; }
    // False, with errno set, on failure.
    bool commit();

private:
    std::string path_;
    // Empty while the file has no name, so that not even SIGKILL leaves it behind.
    std::string temporary_;
    Fd fd_;
};

// A name beside `path` that no other process will choose.
std::string temporary_name_beside(const std::string& path);

// Opens what `fd` refers to again, with an offset of its own, even if it has no name.
std::string path_of_descriptor(const Fd& fd);

}  // namespace perfx
