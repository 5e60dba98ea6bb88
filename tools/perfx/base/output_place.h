// SPDX-License-Identifier: GPL-2.0
// The one rule for every file that perfx writes: another user cannot make it write where they
// could not write themselves, and cannot have its output handed to them.
#pragma once

#include "base/path_walk.h"

namespace perfx {

// A directory, which is held open, and a name in it.
class OutputPlace {
public:
    // Throws if the rule forbids the path. Returns nothing, with errno set, if it leads nowhere.
    static std::optional<OutputPlace> find(const std::string& path, WalkOptions options = {});

    int directory() const { return end_.directory.get(); }
    const std::string& name() const { return end_.name; }
    const struct stat& directory_status() const { return end_.directory_status; }

    // What had the name when it was looked up, or null.
    const struct stat* existing() const { return end_.file ? &end_.status : nullptr; }
    // It exists and cannot be replaced, as a FIFO, a device or a descriptor of ours cannot.
    bool is_stream() const;
    bool is_own_stdout() const;
    // Opens that very file to write into it. It is invalid, with errno set, on failure. Throws for
    // a file that another user may have linked here.
    Fd open_existing(int flags) const;

private:
    OutputPlace(std::string path, PathEnd end) : path_(std::move(path)), end_(std::move(end)) {}

    bool could_be_written_by(uid_t user) const;

    std::string path_;
    PathEnd end_;
};

}  // namespace perfx
