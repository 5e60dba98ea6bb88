// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace perfx {

// Owns a file descriptor, or -1.
class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Fd();

    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_ = -1;
};

struct Pipe {
    Fd read_end;
    Fd write_end;
};

Pipe make_pipe();

// Throws if `error` says that descriptors ran out, so that it cannot pass for a missing file.
// `needed` is how many the work takes, if that is known.
void throw_if_out_of_descriptors(int error, size_t needed = 0);

// A small file's content without the space around it. Nothing, with errno set, if unreadable.
std::optional<std::string> read_text(const std::string& path);

// The names in a directory, sorted; none if it is unreadable.
std::vector<std::string> list_directory(const std::string& path);

// False, with errno set, on failure.
bool write_all(int fd, std::string_view data);

// Appends all of the file `from`, whose offset it leaves alone. False, with errno set, on failure.
bool copy_content(const Fd& from, const Fd& to);

}  // namespace perfx
