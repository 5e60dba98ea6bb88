// SPDX-License-Identifier: GPL-2.0
#include "base/pending_file.h"

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/random.h>
#include <unistd.h>

namespace perfx {

std::string temporary_name() {
    // A pid is not enough: containers share directories, and repeat pids.
    uint64_t noise = 0;
    if (getrandom(&noise, sizeof(noise), GRND_NONBLOCK) < 0)
        noise = static_cast<uint64_t>(gettid());
    return fmt::format(".perfx-{:x}", noise);
}

std::string path_of_descriptor(const Fd& fd) {
    return fmt::format("/proc/self/fd/{}", fd.get());
}

PendingFile::PendingFile(const OutputPlace& place)
    : place_(place), fd_(openat(place.directory(), ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) {
    if (fd_ && access(path_of_descriptor(fd_).c_str(), F_OK) == 0)
        return;
    std::string name = temporary_name();
    fd_ = Fd(openat(place.directory(), name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
    if (fd_)
        temporary_ = std::move(name);
}

PendingFile::~PendingFile() {
    const int saved = errno;
    if (!temporary_.empty())
        unlinkat(place_.directory(), temporary_.c_str(), 0);
    errno = saved;
}

bool PendingFile::link_as(const std::string& name) const {
    return linkat(AT_FDCWD, path_of_descriptor(fd_).c_str(), place_.directory(), name.c_str(),
                  AT_SYMLINK_FOLLOW) == 0;
}

bool PendingFile::commit() {
    // A link cannot replace a file, and a rename can.
    if (temporary_.empty()) {
        std::string name = temporary_name();
        if (!link_as(name))
            return false;
        temporary_ = std::move(name);
    }
    const int directory = place_.directory();
    if (renameat(directory, temporary_.c_str(), directory, place_.name().c_str()) != 0)
        return false;
    temporary_.clear();
    return true;
}

bool PendingFile::commit_as_new(const std::string& name) {
    if (link_as(name))
        return true;
    // Some file systems have no hard links.
    const int directory = place_.directory();
    if (errno == EEXIST || temporary_.empty() ||
        renameat2(directory, temporary_.c_str(), directory, name.c_str(), RENAME_NOREPLACE) != 0)
        return false;
    temporary_.clear();
    return true;
}

}  // namespace perfx
