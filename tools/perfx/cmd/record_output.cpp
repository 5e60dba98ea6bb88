// SPDX-License-Identifier: GPL-2.0
#include "cmd/record_output.h"

#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

namespace perfx {
namespace {

bool is_own_stdout(const struct stat& file) {
    struct stat out {};
    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file.st_dev &&
           out.st_ino == file.st_ino;
}

// A link says where the recording is wanted, even if nothing is there yet.
std::string behind_links(std::filesystem::path path) {
    constexpr int most_links = 40;
    std::error_code error;
    for (int i = 0; i < most_links && std::filesystem::is_symlink(path, error); i++)
        path = path.parent_path() / std::filesystem::read_symlink(path, error);
    return path;
}

}  // namespace

RecordOutput::RecordOutput(const std::string& name, int compression) : name_(name) {
    if (compression > 0)
        compressor_.emplace(compression);
    struct stat status {};
    const bool exists = name != "-" && stat(name.c_str(), &status) == 0;
    if (name != "-" && !exists && errno != ENOENT)
        throw cannot_write(errno);
    if (exists && S_ISDIR(status.st_mode))
        throw Error(fmt::format("{} is a directory", name), "name a file with -o");

    // Whoever sends both to /dev/null does not want the command's output on stderr.
    is_stdout_ = name == "-" || (exists && !S_ISCHR(status.st_mode) && is_own_stdout(status));
    if (is_stdout_) {
        name_ = "stdout";
        file_ = Fd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    } else if (exists && S_ISBLK(status.st_mode)) {
        throw Error(fmt::format("{} is a disk", name), "name a file with -o");
    } else if (exists && !S_ISREG(status.st_mode)) {
        file_ = Fd(open(name.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    } else {
        path_ = behind_links(name);
        return;
    }
    if (!file_)
        throw cannot_write(errno);
    if (isatty(file_.get()) != 0)
        throw UsageError("a recording would garble the terminal",
                         "pipe it into `perfx report -i -`, or name a file with -o");
}

RecordOutput::~RecordOutput() {
    if (!temporary_.empty())
        unlink(temporary_.c_str());
}

std::string RecordOutput::own_path() const {
    return fmt::format("/proc/self/fd/{}", file_.get());
}

Error RecordOutput::cannot_write(int error) const {
    throw_if_out_of_descriptors(error);
    const bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
    return Error(fmt::format("cannot write {}: {}", name_, strerror(error)),
                 error == EPIPE ? "the program that read the recording has exited"
                 : is_full ? "make room, name another file with -o, or record less with -z or -F"
                           : "name another file with -o");
}

void RecordOutput::create() {
    if (!is_pipe()) {
        // Its mode is 0600.
        std::string temporary = std::filesystem::path(path_).parent_path() / ".perfx-XXXXXX";
        file_ = Fd(mkostemp(temporary.data(), O_CLOEXEC));
        if (!file_)
            throw cannot_write(errno);
        temporary_ = temporary;
    }
    writer_ = is_pipe() ? pipe_writer(file_.get()) : file_writer(file_.get());
}

void RecordOutput::begin(const std::vector<RecordedEvent>& events, const Sections& sections) {
    if (const int error = writer_->begin(events, sections))
        throw cannot_write(error);
}

void RecordOutput::install() {
    if (is_pipe())
        return;
    const std::string old = path_ + ".old";
    struct stat status {};
    // An empty file is no recording, and must not push one out.
    const bool keeps_old = stat(path_.c_str(), &status) == 0 && status.st_size > 0;
    if (keeps_old && rename(path_.c_str(), old.c_str()) != 0)
        throw Error(fmt::format("cannot keep {} as {}: {}", name_, old, strerror(errno)),
                    "move it away, or name another file with -o");
    if (rename(temporary_.c_str(), path_.c_str()) != 0) {
        const int error = errno;
        if (keeps_old)
            rename(old.c_str(), path_.c_str());
        throw cannot_write(error);
    }
    temporary_.clear();
}

void RecordOutput::write(std::string_view records) {
    if (failure_ || records.empty())
        return;
    unpacked_bytes_ += records.size();
    if (const int error = writer_->append(compressor_ ? compressor_->pack(records) : records))
        failure_ = cannot_write(error);
}

void RecordOutput::finish(const Sections& sections) {
    if (const int error = failure_ ? 0 : writer_->finish(sections))
        failure_ = cannot_write(error);
    // A network file system may report a failed write only when a descriptor is closed.
    if (!failure_ && !is_pipe() && close(dup(file_.get())) != 0)
        failure_ = cannot_write(errno);
}

double RecordOutput::ratio() const {
    return static_cast<double>(unpacked_bytes_) /
           static_cast<double>(std::max<uint64_t>(writer_->record_bytes(), 1));
}

}  // namespace perfx
