// SPDX-License-Identifier: GPL-2.0
#include "base/regular_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <system_error>
#include <unistd.h>

#include "base/path_walk.h"
#include "base/text.h"

namespace perfx {
namespace {

constexpr const char* supplier_attribute = "user.perfx.supplier";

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
    while (text.size() <= largest_list_of_symbols / 4) {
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

// Whether `user` could have come the way from its `first` directory, and read the file.
bool could_read(uid_t user, const PathEnd& end, size_t first) {
    return std::all_of(end.searched.begin() + static_cast<long>(first), end.searched.end(),
                       [&](const struct stat& each) { return user_may(user, X_OK, each); }) &&
           user_may(user, R_OK, end.status);
}

}  // namespace

RegularFile open_regular(const std::string& path, std::optional<uid_t> chooser) {
    // Most paths that are tried lead nowhere, and this is the quick way to find out.
    struct stat status {};
    if (stat(path.c_str(), &status) != 0)
        return refusal(errno);
    const bool is_foreign = chooser && is_stranger(*chooser);
    std::error_code ignored;
    const auto end =
        walk_path(is_foreign ? std::filesystem::absolute(path, ignored).string() : path);
    if (!end || !end->file)
        return refusal(end ? ENOENT : errno);
    // Merely opening some devices has an effect, so look first.
    if (!S_ISREG(end->status.st_mode))
        return refusal("is not a regular file");
    if (is_foreign && !could_read(*chooser, *end, 0))
        return refusal(
            fmt::format("is not used, as the recording belongs to {}, who may not read "
                        "that file (if you trust the recording, chown it)",
                        user_name(*chooser)));
    for (const PathEnd::Link& link : end->strange_links) {
        if (!could_read(link.owner, *end, link.position))
            return refusal(
                fmt::format("is not used, as the link {} belongs to {}, who may not "
                            "read what it leads to",
                            link.name, user_name(link.owner)));
    }
    if (end->status.st_size <= 0)
        return refusal("is empty");

    Fd fd(openat(
        end->directory.get(), end->name.c_str(),
        O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (end->is_descriptor ? 0 : O_NOFOLLOW)));
    if (!fd || fstat(fd.get(), &status) != 0)
        return refusal(errno);
    if (!is_same_file(status, end->status))
        return refusal("was replaced while it was being opened");
    return {std::move(fd),      static_cast<uint64_t>(status.st_size), {}, false, status,
            supplier_of(status)};
}

uid_t supplier_of(const struct stat& file) {
    return (file.st_mode & S_IWOTH) != 0 ? anybody : file.st_uid;
}

void note_supplier(const Fd& copy, uid_t supplier) {
    const std::string text = std::to_string(supplier);
    fsetxattr(copy.get(), supplier_attribute, text.data(), text.size(), 0);
}

std::optional<uid_t> noted_supplier(const Fd& copy) {
    std::array<char, 16> text;
    const ssize_t size = fgetxattr(copy.get(), supplier_attribute, text.data(), text.size());
    if (size < 0)
        return std::nullopt;
    return static_cast<uid_t>(
        parse_unsigned(std::string_view(text.data(), static_cast<size_t>(size))).value_or(anybody));
}

std::optional<std::string> read_whole(const RegularFile& file) {
    if (!file.fd || file.size > largest_list_of_symbols)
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
