// SPDX-License-Identifier: GPL-2.0
#include "cmd/stat_printer.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

#include "base/error.h"
#include "output/perf_text/stat_text.h"

namespace perfx {
namespace {

// 0 for anything but a regular file.
off_t size_of(int fd) {
    struct stat status {};
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

}  // namespace

StatPrinter::StatPrinter(const StatOptions& options)
    : options_(options), fd_(options.log_fd.value_or(STDERR_FILENO)) {
    if (options.output && *options.output != "-") {
        const std::string& path = *options.output;
        place_ = OutputPlace::find(path);
        if (place_ && place_->existing() != nullptr)
            file_ = place_->open_existing(O_WRONLY | O_APPEND);
        else if (place_)
            file_ = Fd(openat(place_->directory(), place_->name().c_str(),
                              O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666));
        // Several runs may start at once, to append to one file.
        if (!file_ && errno == EEXIST && (place_ = OutputPlace::find(path)))
            file_ = place_->open_existing(O_WRONLY | O_APPEND);
        if (!file_) {
            throw_if_out_of_descriptors(errno);
            throw Error(fmt::format("cannot write to {}: {}", path, strerror(errno)),
                        "give -o a file in a directory that you may write to");
        }
        fd_ = file_.get();
        old_size_ = size_of(fd_);
    } else if (const int flags = fcntl(fd_, F_GETFL);
               options.log_fd && (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)) {
        throw UsageError(fmt::format("descriptor {} is not open for writing", fd_),
                         fmt::format("open it in the shell: {}>FILE", fd_));
    }
}

StatPrinter::~StatPrinter() {
    if (place_ && place_->existing() == nullptr && !started_)
        unlinkat(place_->directory(), place_->name().c_str(), 0);
}

void StatPrinter::report(const StatReport& report) {
    constexpr size_t intervals_per_heading = 25;
    const StatFormat& format = options_.format;
    switch (format.kind) {
    case StatFormat::Kind::csv:
        return write(format_csv(report, format.separator));
    case StatFormat::Kind::json:
        return write(format_json(report));
    case StatFormat::Kind::text:
        return write(
            format_text(report, format.thousands, intervals_++ % intervals_per_heading == 0));
    }
}

void StatPrinter::note(const std::string& text) {
    if (!noted_.insert(text).second)
        return;
    if (fd_ == STDERR_FILENO) {
        write(format_note(options_.format.kind, text));
        return;
    }
    // The user should see it now. A file keeps it too, if its format has comments.
    const bool csv = options_.format.kind == StatFormat::Kind::csv;
    write_all(STDERR_FILENO,
              format_note(csv ? StatFormat::Kind::csv : StatFormat::Kind::text, text));
    if (options_.format.kind == StatFormat::Kind::json)
        return;
    held_notes_ += format_note(StatFormat::Kind::csv, text);
    if (started_)
        write("");
}

void StatPrinter::write(std::string_view text) {
    std::string out;
    if (!std::exchange(started_, true) && file_) {
        // The workload may have written to it, as with -o /dev/stdout.
        const bool replace = !options_.append && old_size_ > 0 && size_of(fd_) == old_size_;
        if (replace && ftruncate(fd_, 0) != 0)
            throw Error(fmt::format("cannot empty {}: {}", *options_.output, strerror(errno)));
        if (options_.format.kind != StatFormat::Kind::json)
            out = fmt::format("# started on {:%a %b %e %T %Y}\n\n", fmt::localtime(start_));
    }
    out += std::exchange(held_notes_, "");
    out += text;
    if (write_all(fd_, out))
        return;

    const int error = errno;
    if (fd_ != STDERR_FILENO)
        write_all(STDERR_FILENO, text);
    throw Error(fmt::format("cannot write the counts: {}", strerror(error)),
                "they are printed above instead");
}

}  // namespace perfx
