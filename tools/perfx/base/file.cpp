// SPDX-License-Identifier: GPL-2.0
#include "base/file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <memory>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

namespace perfx {

Fd::~Fd() {
    const int saved = errno;
    if (fd_ >= 0)
        close(fd_);
    errno = saved;
}

Pipe make_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        throw_if_out_of_descriptors(errno);
        throw Error(fmt::format("cannot make a pipe: {}", strerror(errno)));
    }
    return {.read_end = Fd(ends[0]), .write_end = Fd(ends[1])};
}

void throw_if_out_of_descriptors(int error, size_t needed) {
    if (error == ENFILE)
        throw Error("the system has no file descriptors left", "raise the sysctl fs.file-max");
    if (error != EMFILE)
        return;

    constexpr size_t for_the_rest = 32;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    throw Error(
        fmt::format("too few file descriptors: the limit is {}{}", limit.rlim_cur,
                    needed > 0 ? fmt::format(", and the counters alone take {}", needed) : ""),
        fmt::format("raise it with `ulimit -n {}`, or count fewer events, CPUs or threads",
                    std::max<size_t>(needed, limit.rlim_cur) + for_the_rest));
}

std::optional<std::string> read_text(const std::string& path) {
    // Far more than the kernel's symbols or a process's mappings take. A device may never end.
    constexpr size_t largest_text = size_t{256} << 20;
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) {
        throw_if_out_of_descriptors(errno);
        return std::nullopt;
    }
    std::string text;
    std::array<char, 16384> buffer;
    while (text.size() <= largest_text) {
        const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), buffer.data(), buffer.size()));
        if (size < 0)
            return std::nullopt;
        if (size == 0)
            return std::string(trim(text));
        text.append(buffer.data(), static_cast<size_t>(size));
    }
    errno = EFBIG;
    return std::nullopt;
}

std::vector<std::string> list_directory(const std::string& path) {
    std::vector<std::string> names;
    const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
    if (!directory) {
        throw_if_out_of_descriptors(errno);
        return names;
    }
    while (const dirent* entry = readdir(directory.get())) {
        if (const std::string_view name = entry->d_name; name != "." && name != "..")
            names.emplace_back(name);
    }
    std::sort(names.begin(), names.end());
    return names;
}

bool write_all(int fd, std::string_view data) {
    while (!data.empty()) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(fd, data.data(), data.size()));
        if (written < 0)
            return false;
        data.remove_prefix(static_cast<size_t>(written));
    }
    return true;
}

bool copy_content(const Fd& from, const Fd& to) {
    // This shares the blocks where the file system can. Plain reads take over wherever it stops.
    off64_t offset = 0;
    while (copy_file_range(from.get(), &offset, to.get(), nullptr, size_t{1} << 30, 0) > 0) {
    }
    std::string buffer(size_t{1} << 18, '\0');
    for (;;) {
        const ssize_t size =
            TEMP_FAILURE_RETRY(pread(from.get(), buffer.data(), buffer.size(), offset));
        if (size <= 0)
            return size == 0;
        if (!write_all(to.get(), {buffer.data(), static_cast<size_t>(size)}))
            return false;
        offset += size;
    }
}

}  // namespace perfx
