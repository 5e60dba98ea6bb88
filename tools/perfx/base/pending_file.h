// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string>

#include "base/output_place.h"

namespace perfx {

// A file of mode 0600 that takes its name only once it is whole. Until then, whatever has that
// name is untouched.
class PendingFile {
public:
    // `place` must outlive it. fd() is invalid, with errno set, on failure.
    explicit PendingFile(const OutputPlace& place);
    PendingFile(const PendingFile&) = delete;
    PendingFile& operator=(const PendingFile&) = delete;
    ~PendingFile();

    // Open for reading and writing.
    const Fd& fd() const { return fd_; }
    // Both return false, with errno set, on failure. The second fails with EEXIST and replaces
    // nothing if the name is taken.
    bool commit();
    bool commit_as_new(const std::string& name);

private:
    bool link_as(const std::string& name) const;

    const OutputPlace& place_;
    // Empty while the file has no name, so that not even SIGKILL leaves it behind.
    std::string temporary_;
    Fd fd_;
};

// A file name that no other process will choose.
std::string temporary_name();

// Opens what `fd` refers to again, with an offset of its own, even if it has no name.
std::string path_of_descriptor(const Fd& fd);

}  // namespace perfx
