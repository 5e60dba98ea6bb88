// SPDX-License-Identifier: GPL-2.0
// Bytes that any thread can read at any offset. They are read and never mapped, so they add
// nothing to the resident set, and a file that shrinks is an error and not a signal.
#pragma once

#include <memory>
#include <string>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/file.h"

namespace perfx {

class Input {
public:
    // Stands in for a file, where the bytes have to be made.
    class Source {
    public:
        virtual ~Source() = default;
        virtual void read(uint64_t offset, std::span<std::byte> into) const = 0;
    };

    // `source` may be null if `size` is 0.
    Input(std::string name, uint64_t size, std::shared_ptr<const Source> source)
        : name_(std::move(name)), size_(size), source_(std::move(source)) {}

    // "-" is stdin. What cannot seek is first copied to a temporary file.
    static Input open(const std::string& path, bool show_progress);
    // An empty file with no name, to append to.
    static Input temporary(std::string name);

    // For messages.
    const std::string& name() const { return name_; }
    // It is closed if there is a source.
    const Fd& fd() const { return fd_; }
    uint64_t size() const { return size_; }
    // Nothing for a copy or a pipe.
    const std::optional<struct stat>& status() const { return status_; }
    bool holds(uint64_t offset, uint64_t size) const {
        return offset <= size_ && size <= size_ - offset;
    }

    void read(uint64_t offset, std::span<std::byte> into) const;
    std::string read(uint64_t offset, size_t size) const;
    void append(Bytes bytes);

private:
    Input(Fd fd, std::string name, uint64_t size, std::optional<struct stat> status = {})
        : fd_(std::move(fd)), name_(std::move(name)), size_(size), status_(status) {}

    static Input copy_of_pipe(int pipe, const std::string& name, bool show_progress);
    void advise_kernel(uint64_t offset, uint64_t size) const;

    Fd fd_;
    std::string name_;
    uint64_t size_;
    std::optional<struct stat> status_;
    std::shared_ptr<const Source> source_;
    // The size of the machine's memory if the file is larger than that, and otherwise 0.
    uint64_t exceeded_memory_ = 0;
};

// One thread's buffer onto an Input, up to `end`.
class Window {
public:
    // It fits in a core's cache.
    static constexpr size_t capacity = size_t{128} << 10;

    Window(const Input& input, uint64_t end);

    // What is buffered from `offset` on: at least `wanted` bytes, unless the end comes first.
    Bytes at(uint64_t offset, size_t wanted) {
        if (offset < start_ || std::min(offset + wanted, end_) > start_ + size_)
            refill(offset, wanted);
        return {buffer_.get() + (offset - start_), size_ - (offset - start_)};
    }

private:
    void refill(uint64_t offset, size_t wanted);

    const Input& input_;
    uint64_t end_;
    std::unique_ptr<std::byte[]> buffer_;
    uint64_t start_ = 0;
    size_t size_ = 0;
};

}  // namespace perfx
