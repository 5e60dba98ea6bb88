// SPDX-License-Identifier: GPL-2.0
#include "perfdata/input.h"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/progress.h"
#include "perfdata/header.h"
#include "perfdata/tar_reader.h"

namespace perfx {
namespace {

// Ctrl-C on `perf record -o - | perfx report` is meant for the recorder, which then finishes
// the stream. A second one ends us too.
class SpareOneInterrupt {
public:
    SpareOneInterrupt() {
        sigaction(SIGINT, nullptr, &before_);
        struct sigaction once {};
        once.sa_handler = [](int) {};
        once.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
        if (before_.sa_handler == SIG_DFL)
            sigaction(SIGINT, &once, nullptr);
    }
    ~SpareOneInterrupt() { sigaction(SIGINT, &before_, nullptr); }

private:
    struct sigaction before_ {};
};

// A limit on this process's cgroup does not count, as others may have the file in the cache.
uint64_t size_of_memory() {
    const long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? static_cast<uint64_t>(pages) * static_cast<uint64_t>(sysconf(_SC_PAGESIZE))
                     : UINT64_MAX;
}

[[noreturn]] void refuse_to_open(const std::string& path, int error) {
    throw_if_out_of_descriptors(error);
    std::string hint = "check the recording's path";
    if (error == EACCES)
        hint = "only its owner may read a recording: run as that user, or have it chown'ed";
    else if (error == ENOENT && path == "perf.data")
        hint = "make a recording with `perfx record`, or name one with -i";
    throw Error(fmt::format("cannot open {}: {}", path, strerror(error)), hint);
}

}  // namespace

Input Input::open(const std::string& path, bool show_progress) {
    const bool is_stdin = path == "-";
    const std::string name = is_stdin ? "stdin" : path;
    Fd fd(is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                   : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    struct stat status {};
    if (!fd || fstat(fd.get(), &status) != 0)
        refuse_to_open(name, errno);
    if (S_ISDIR(status.st_mode))
        throw Error(
            fmt::format("{} is a directory, and not one from `perf record --threads`", name),
            "name the recording itself with -i");
    if (isatty(fd.get()) != 0)
        throw Error(fmt::format("{} is a terminal, not a recording", name),
                    "pipe `perfx record -o -` into it, or name a file with -i");
    // Files in /proc and /sys claim to be empty.
    Input input = S_ISREG(status.st_mode) && status.st_size > 0
                      ? Input(std::move(fd), name, static_cast<uint64_t>(status.st_size), status)
                      : copy_of_pipe(fd.get(), name, show_progress);
    if (const uint64_t memory = size_of_memory(); input.size_ > memory) {
        input.exceeded_memory_ = memory;
        posix_fadvise(input.fd_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
    }
    return input;
}

// A file that is larger than memory is read from front to back at least twice. Left alone, the
// kernel would evict each page just before its next use, and everybody else's pages too. So the
// file's start is left in the cache for the next pass, and the rest is dropped behind the readers.
// The threads share one descriptor, which hides their order from the kernel's readahead, so each
// read also asks for the bytes that lie a little further on.
void Input::advise_kernel(uint64_t offset, uint64_t size) const {
    constexpr uint64_t ahead = uint64_t{2} << 20, stride = uint64_t{16} << 20;
    // The kernel cuts a longer request down to the device's readahead, which may be no more.
    constexpr uint64_t step = uint64_t{128} << 10;
    const auto advise = [&](uint64_t start, uint64_t length, int advice) {
        posix_fadvise(fd_.get(), static_cast<off_t>(start), static_cast<off_t>(length), advice);
    };
    // A short read is a look at one record, and says nothing about the next.
    for (uint64_t at = 0; size >= step / 4 && at < size; at += step)
        advise(offset + ahead + at, std::min(step, size - at), POSIX_FADV_WILLNEED);

    // Other threads, and chunks that are read in order of time, lag by less than this.
    const uint64_t lag = exceeded_memory_ / 8 / stride * stride + stride;
    const uint64_t boundary = (offset + size) / stride * stride;
    if (boundary > offset && boundary >= exceeded_memory_ / 2 + lag + 2 * stride)
        advise(boundary - lag - 2 * stride, 2 * stride, POSIX_FADV_DONTNEED);
}

Input Input::copy_of_pipe(int pipe, const std::string& name, bool show_progress) {
    const SpareOneInterrupt spare;
    Progress progress(show_progress, "receiving", 0);
    Input copy = temporary(name);
    std::string buffer(Window::capacity, '\0');
    for (bool checked = false;;) {
        const ssize_t size = TEMP_FAILURE_RETRY(::read(pipe, buffer.data(), buffer.size()));
        if (size < 0)
            throw Error(fmt::format("cannot read {}: {}", name, strerror(errno)));
        if (size == 0)
            return copy;
        copy.append(bytes_of(buffer).first(static_cast<size_t>(size)));
        progress.advance(static_cast<uint64_t>(size));
        // Something else may never end.
        if (!checked && copy.size() >= magic_size) {
            if (!is_tar(copy))
                check_magic(copy);
            checked = true;
        }
    }
}

Input Input::temporary(std::string name) {
    // /var/tmp is on a disk where /tmp is often in memory, and this can be large.
    const char* chosen = getenv("TMPDIR");
    for (const char* directory : {chosen != nullptr ? chosen : "", "/var/tmp", "/tmp"}) {
        if (Fd fd(::open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)); fd)
            return {std::move(fd), std::move(name), 0};
    }
    Fd fd(memfd_create("perfx", MFD_CLOEXEC));
    if (!fd) {
        throw_if_out_of_descriptors(errno);
        throw Error(fmt::format("cannot make a temporary file: {}", strerror(errno)),
                    "set TMPDIR to a directory that you can write");
    }
    return {std::move(fd), std::move(name), 0};
}

void Input::read(uint64_t offset, std::span<std::byte> into) const {
    if (source_) {
        source_->read(offset, into);
        return;
    }
    if (exceeded_memory_ != 0)
        advise_kernel(offset, into.size());
    while (!into.empty()) {
        const ssize_t size = TEMP_FAILURE_RETRY(
            pread(fd_.get(), into.data(), into.size(), static_cast<off_t>(offset)));
        if (size < 0)
            throw Error(
                fmt::format("cannot read {} at offset {:#x}: {}", name_, offset, strerror(errno)));
        if (size == 0)
            throw Error(fmt::format("{} became shorter while it was being read", name_),
                        "wait for whatever is writing it, and try again");
        offset += static_cast<uint64_t>(size);
        into = into.subspan(static_cast<size_t>(size));
    }
}

std::string Input::read(uint64_t offset, size_t size) const {
    // The size may come from a record that pass 1 has not seen.
    if (source_ && !holds(offset, size))
        throw Error(fmt::format("a record of {} runs past its end", name_));
    std::string bytes(size, '\0');
    read(offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

void Input::append(Bytes bytes) {
    if (!write_all(fd_.get(), text_of(bytes)))
        throw Error(fmt::format("cannot keep a temporary copy of {}: {}", name_, strerror(errno)),
                    "set TMPDIR to a directory with more room");
    size_ += bytes.size();
}

Window::Window(const Input& input, uint64_t end)
    : input_(input),
      end_(end),
      buffer_(std::make_unique_for_overwrite<std::byte[]>(std::min<uint64_t>(capacity, end))) {}

void Window::refill(uint64_t offset, size_t wanted) {
    // A jump may be a search for records, which makes many and uses little of each.
    constexpr size_t after_a_jump = 1024;
    const bool goes_on = offset >= start_ && offset <= start_ + size_;
    start_ = offset;
    size_ = std::min<uint64_t>(goes_on ? capacity : std::max(wanted, after_a_jump),
                               end_ - std::min(offset, end_));
    input_.read(offset, {buffer_.get(), size_});
}

}  // namespace perfx
