// SPDX-License-Identifier: GPL-2.0
#include "recorder/record_output.h"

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

// Why rename() would refuse to move or replace it, or 0.
int why_stuck(const std::filesystem::path& path) {
    struct statx file {};
    struct stat directory {};
    if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &file) != 0 ||
        stat((path.parent_path() / ".").c_str(), &directory) != 0)
        return 0;
    const uid_t self = geteuid();
    const bool is_guarded = (directory.st_mode & S_ISVTX) != 0 && self != 0 &&
                            self != file.stx_uid && self != directory.st_uid;
    if (is_guarded || (file.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0)
        return EPERM;
    if (S_ISDIR(file.stx_mode))
        return EISDIR;
    return (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ? EBUSY : 0;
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
    if (is_in_place_)
        std::ignore = ftruncate(file_.get(), 0);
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

Error RecordOutput::cannot_keep(int error) const {
    return Error(fmt::format("cannot keep {} as {}.old: {}", name_, path_, strerror(error)),
                 "move it away, or name another file with -o");
}

void RecordOutput::create() {
    if (!is_pipe())
        create_file();
    writer_ = is_pipe() ? pipe_writer(file_.get()) : file_writer(file_.get());
}

// What install() would find out only after the command has started is checked here.
void RecordOutput::create_file() {
    struct stat status {};
    const bool exists = stat(path_.c_str(), &status) == 0, keeps_old = exists && status.st_size > 0;
    int error = why_stuck(path_);
    if (error == 0 && keeps_old)
        error = why_stuck(path_ + ".old");
    if (error == 0) {
        if (const Fd& fd = pending_.emplace(path_).fd())
            file_ = Fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0));
        if (file_)
            return;
        error = errno;
        pending_.reset();
    }
    if (keeps_old && error != ENOSPC && error != EMFILE)
        throw cannot_keep(error);
    if (!exists || keeps_old || status.st_uid != geteuid())
        throw cannot_write(error);
    // An empty file was put there for us, where no other can take its place.
    file_ = Fd(open(path_.c_str(), O_RDWR | O_CLOEXEC));
    if (!file_ || fchmod(file_.get(), S_IRUSR | S_IWUSR) != 0)
        throw cannot_write(errno);
    is_in_place_ = true;
}

void RecordOutput::begin(const std::vector<RecordedEvent>& events, const Sections& sections) {
    if (const int error = writer_->begin(events, sections))
        throw cannot_write(error);
}

void RecordOutput::install() {
    if (is_pipe() || std::exchange(is_in_place_, false))
        return;
    const std::string old = path_ + ".old";
    struct stat status {};
    // An empty file is no recording, and must not push one out.
    const bool keeps_old = stat(path_.c_str(), &status) == 0 && status.st_size > 0;
    if (keeps_old && rename(path_.c_str(), old.c_str()) != 0)
        throw cannot_keep(errno);
    if (!pending_->commit()) {
        const int error = errno;
        if (keeps_old)
            rename(old.c_str(), path_.c_str());
        throw cannot_write(error);
    }
    pending_.reset();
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
