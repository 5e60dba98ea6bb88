// SPDX-License-Identifier: GPL-2.0
#include "base/pending_file.h"

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/random.h>
#include <unistd.h>

namespace perfx {
namespace {

// With its slash.
std::string parent_of(const std::string& path) {
    const size_t slash = path.rfind('/');
    return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

}  // namespace

std::string temporary_name_beside(const std::string& path) {
    // A pid is not enough: containers share directories, and repeat pids.
    uint64_t noise = 0;
    if (getrandom(&noise, sizeof(noise), GRND_NONBLOCK) < 0)
        noise = static_cast<uint64_t>(gettid());
    return fmt::format("{}.perfx-{:x}", parent_of(path), noise);
}

std::string path_of_descriptor(const Fd& fd) {
    return fmt::format("/proc/self/fd/{}", fd.get());
}

PendingFile::PendingFile(std::string path)
    : path_(std::move(path)),
      fd_(open(parent_of(path_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) {
    if (fd_ && access(path_of_descriptor(fd_).c_str(), F_OK) == 0)
        return;
    std::string name = temporary_name_beside(path_);
    fd_ = Fd(open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
    if (fd_)
        temporary_ = std::move(name);
}

PendingFile::~PendingFile() {
    const int saved = errno;
    if (!temporary_.empty())
        unlink(temporary_.c_str());
    errno = saved;
}

bool PendingFile::commit() {
    // A link cannot replace a file, and a rename can.
    if (temporary_.empty()) {
        std::string name = temporary_name_beside(path_);
        if (linkat(AT_FDCWD, path_of_descriptor(fd_).c_str(), AT_FDCWD, name.c_str(),
                   AT_SYMLINK_FOLLOW) != 0)
            return false;
        temporary_ = std::move(name);
    }
    if (rename(temporary_.c_str(), path_.c_str()) != 0)
        return false;
    temporary_.clear();
    return true;
}

}  // namespace perfx
