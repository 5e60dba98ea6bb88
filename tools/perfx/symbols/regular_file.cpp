// SPDX-License-Identifier: GPL-2.0
#include "symbols/regular_file.h"

#include <array>
#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace perfx {
namespace {

constexpr size_t largest_text = size_t{1} << 30;

RegularFile refusal(std::string failure, bool missing = false) {
    return {.fd = {}, .size = 0, .failure = std::move(failure), .missing = missing};
}

RegularFile refusal(int error) {
    if (error == ENOENT || error == ENOTDIR)
        return refusal("does not exist", true);
    return refusal("cannot be read: " + std::generic_category().message(error));
}

std::optional<std::string> read_all(int fd, size_t expected_size) {
    std::string text;
    text.reserve(expected_size);
    std::array<char, 65536> buffer;
    // What has no size to go by may never end, and its text takes thrice its room as it grows.
    while (text.size() <= largest_text / 4) {
        const ssize_t size = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
        if (size < 0)
            return std::nullopt;
        if (size == 0)
            return text;
        text.append(buffer.data(), static_cast<size_t>(size));
    }
    errno = EFBIG;
    return std::nullopt;
}

}  // namespace

RegularFile open_regular(const std::string& path) {
    // Merely opening some devices has an effect, so look first.
    struct stat status {};
    if (stat(path.c_str(), &status) != 0)
        return refusal(errno);
    Fd fd;
    if (S_ISREG(status.st_mode) && status.st_size > 0) {
        fd = Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
        if (!fd || fstat(fd.get(), &status) != 0)
            return refusal(errno);
    }
    if (!S_ISREG(status.st_mode))
        return refusal("is not a regular file");
    if (status.st_size <= 0)
        return refusal("is empty");
    return {.fd = std::move(fd), .size = static_cast<uint64_t>(status.st_size), .failure = {}};
}

std::optional<std::string> read_whole(const RegularFile& file) {
    if (!file.fd || file.size > largest_text)
        return std::nullopt;
    // An archive's file is shared between its readers, and so is the offset.
    std::string text(file.size, '\0');
    size_t filled = 0;
    while (filled < text.size()) {
        const ssize_t size = TEMP_FAILURE_RETRY(pread(
            file.fd.get(), text.data() + filled, text.size() - filled, static_cast<off_t>(filled)));
        if (size < 0)
            return std::nullopt;
        if (size == 0)
            break;
        filled += static_cast<size_t>(size);
    }
    text.resize(filled);
    return text;
}

std::optional<std::string> read_trusted(const std::string& path, size_t expected_size) {
    const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return fd ? read_all(fd.get(), expected_size) : std::nullopt;
}

}  // namespace perfx
