// SPDX-License-Identifier: GPL-2.0
#include "base/output_place.h"

#include <cerrno>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"

namespace perfx {

std::optional<OutputPlace> OutputPlace::find(const std::string& path, WalkOptions options) {
    std::optional<PathEnd> end = walk_path(path, options);
    if (!end) {
        throw_if_out_of_descriptors(errno);
        return std::nullopt;
    }
    OutputPlace place(path, std::move(*end));
    for (const PathEnd::Link& link : place.end_.strange_links) {
        if (!place.could_be_written_by(link.owner))
            throw Error(fmt::format("will not write {0}: the link {1} belongs to {2}, and leads to "
                                    "a place that {2} may not write",
                                    path, link.name, user_name(link.owner)),
                        "remove the link, or name the place itself");
    }
    const struct stat* file = place.existing();
    if (file != nullptr && S_ISFIFO(file->st_mode) && is_stranger(file->st_uid) &&
        !place.end_.is_descriptor)
        throw Error(fmt::format("will not write {}: it is a FIFO that belongs to {}", path,
                                user_name(file->st_uid)),
                    "name another file; to send them the output, redirect to it in the shell");
    return place;
}

bool OutputPlace::could_be_written_by(uid_t user) const {
    const struct stat& parent = end_.directory_status;
    if (is_stream())
        return user_may(user, W_OK, end_.status);
    const bool is_guarded = (parent.st_mode & S_ISVTX) != 0 && parent.st_uid != user && end_.file &&
                            end_.status.st_uid != user;
    return user_may(user, W_OK, parent) && !is_guarded;
}

bool OutputPlace::is_stream() const {
    return end_.file && (end_.is_descriptor || !S_ISREG(end_.status.st_mode));
}

bool OutputPlace::is_own_stdout() const {
    struct stat out {};
    return end_.file && fstat(STDOUT_FILENO, &out) == 0 && is_same_file(out, end_.status);
}

Fd OutputPlace::open_existing(int flags) const {
    const struct stat& parent = end_.directory_status;
    const bool is_open_to_others =
        is_stranger(parent.st_uid) || (parent.st_mode & (S_IWGRP | S_IWOTH)) != 0;
    if (!is_stream() && end_.status.st_nlink > 1 && is_open_to_others &&
        !is_stranger(end_.status.st_uid))
        throw Error(fmt::format("will not write {}: it is a hard link in a directory that others "
                                "may write",
                                path_),
                    "remove it, or name another file");
    const int last_link = end_.is_descriptor ? 0 : O_NOFOLLOW;
    Fd fd(openat(directory(), name().c_str(), flags | last_link | O_CLOEXEC | O_NOCTTY));
    struct stat status {};
    if (fd && (fstat(fd.get(), &status) != 0 || !is_same_file(status, end_.status))) {
        errno = ESTALE;
        return {};
    }
    return fd;
}

}  // namespace perfx
