// SPDX-License-Identifier: GPL-2.0
// Follows a path one name at a time, and notes who had a say in where it leads.
//
// The kernel follows any link for whoever asks, so a user who owns a directory can steer root to
// any file. This walk holds a descriptor for each step, so nothing can be swapped behind it, and
// leaves the judgement to its two callers: OutputPlace for all that perfx writes, and
// open_regular() for all that a recording names.
#pragma once

#include <sys/stat.h>

#include "base/file.h"

namespace perfx {

struct PathEnd {
    // A symbolic link of a stranger's. One that leads to a directory of that user's own is left
    // out, as it gives them no more than a rename would.
    struct Link {
        uid_t owner;
        std::string name;
        // How many of `searched` came before it.
        size_t position;
    };

    // Both are O_PATH descriptors. `file` is invalid if nothing has the name.
    Fd directory;
    Fd file;
    std::string name;
    struct stat directory_status {};
    struct stat status {};
    // The name is a link in /proc to an open file that has no path, such as a pipe.
    bool is_descriptor = false;

    std::vector<struct stat> searched;
    std::vector<Link> strange_links;
};

struct WalkOptions {
    bool makes_directories = false;
    bool follows_last_link = true;
};

// Returns nothing, with errno set, if a directory on the way cannot be entered. A missing directory
// is made only where the owners of the links before it could have made it.
std::optional<PathEnd> walk_path(const std::string& path, WalkOptions options = {});

// Whether `user` is neither this process's user nor the machine's administrator.
bool is_stranger(uid_t user);
// By the mode bits and the user's groups. `access` is made of R_OK, W_OK and X_OK.
bool user_may(uid_t user, int access, const struct stat& file);
// "alice", or "user 1000".
std::string user_name(uid_t user);

inline bool is_same_file(const struct stat& a, const struct stat& b) {
    return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

}  // namespace perfx
