// SPDX-License-Identifier: GPL-2.0
#include "recorder/record_output.h"

#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <fmt/chrono.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

namespace perfx {
namespace {

// Why rename() would refuse to move or replace `name` in that directory, or 0.
int why_stuck(const OutputPlace& place, const std::string& name) {
    struct statx file {};
    if (statx(place.directory(), name.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &file) != 0)
        return 0;
    const struct stat& directory = place.directory_status();
    const uid_t self = geteuid();
    const bool is_guarded = (directory.st_mode & S_ISVTX) != 0 && self != 0 &&
                            self != file.stx_uid && self != directory.st_uid;
    if (is_guarded || (file.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0)
        return EPERM;
    if (S_ISDIR(file.stx_mode))
        return EISDIR;
    return (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ? EBUSY : 0;
}

bool names_file(int directory, const std::string& name, const struct stat& file) {
    struct stat status {};
    return fstatat(directory, name.c_str(), &status, 0) == 0 && is_same_file(status, file);
}

// Copies `file` to `path`, or to "path.2" and so on if that is taken. Returns the name it got.
std::optional<std::string> copy_to_new_file(const Fd& file, const std::string& path) {
    const auto place = OutputPlace::find(path, {.follows_last_link = false});
    if (!place)
        return std::nullopt;
    PendingFile copy(*place);
    if (!copy.fd() || !copy_content(file, copy.fd()))
        return std::nullopt;
    for (unsigned number = 1;; number++) {
        const std::string suffix = number > 1 ? fmt::format(".{}", number) : "";
        if (copy.commit_as_new(place->name() + suffix))
            return path + suffix;
        if (errno != EEXIST)
            return std::nullopt;
    }
}

}  // namespace

RecordOutput::RecordOutput(const std::string& name, int compression)
    : chosen_name_(name), compression_(compression) {
    open_place();
}

void RecordOutput::open_place() {
    const std::string& name = chosen_name_;
    name_ = name;
    if (compression_ > 0)
        compressor_.emplace(compression_);
    std::optional<OutputPlace> place = name != "-" ? OutputPlace::find(name) : std::nullopt;
    if (name != "-" && !place)
        throw cannot_write(errno);
    const mode_t mode = place && place->existing() != nullptr ? place->existing()->st_mode : 0;
    if (S_ISDIR(mode))
        throw Error(fmt::format("{} is a directory", name), "name a file with -o");

    // Whoever sends both to /dev/null does not want the command's output on stderr.
    is_stdout_ = !place || (!S_ISCHR(mode) && place->is_own_stdout());
    if (!place || is_stdout_) {
        name_ = "stdout";
        file_ = Fd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    } else if (S_ISBLK(mode)) {
        throw Error(fmt::format("{} is a disk", name), "name a file with -o");
    } else if (place->is_stream()) {
        file_ = place->open_existing(O_WRONLY);
    } else {
        place_ = std::move(place);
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
    return Error(
        fmt::format("cannot keep {} as {}.old: {}", name_, place_->name(), strerror(error)),
        "move it away, or name another file with -o");
}

void RecordOutput::create() {
    if (place_)
        create_file();
    else if (is_in_memory_)
        file_ = Fd(memfd_create("samples", MFD_CLOEXEC));
    if (!file_)
        throw cannot_write(errno);
    writer_ = is_pipe() ? pipe_writer(file_.get()) : file_writer(file_.get());
}

// What install() would find out only after the command has started is checked here.
void RecordOutput::create_file() {
    const struct stat* existing = place_->existing();
    const bool keeps_old = existing != nullptr && existing->st_size > 0;
    int error = why_stuck(*place_, place_->name());
    if (error == 0 && keeps_old)
        error = why_stuck(*place_, place_->name() + ".old");
    if (error == 0) {
        if (const Fd& fd = pending_.emplace(*place_).fd())
            file_ = Fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0));
        if (file_)
            return;
        error = errno;
        pending_.reset();
    }
    if (keeps_old && error != ENOSPC && error != EMFILE)
        throw cannot_keep(error);
    if (existing == nullptr || keeps_old || existing->st_uid != geteuid())
        throw cannot_write(error);
    // An empty file was put there for us, where no other can take its place.
    file_ = place_->open_existing(O_RDWR);
    if (!file_ || fchmod(file_.get(), S_IRUSR | S_IWUSR) != 0)
        throw cannot_write(errno);
    is_in_place_ = true;
}

void RecordOutput::begin(const std::vector<RecordedEvent>& events, const Sections& sections) {
    if (compressor_)
        compressor_->set_events(events);
    if (const int error = writer_->begin(events, sections))
        throw cannot_write(error);
}

void RecordOutput::install() {
    if (!place_ || std::exchange(is_in_place_, false))
        return;
    const int directory = place_->directory();
    const std::string &name = place_->name(), old = name + ".old";
    struct stat status {};
    // An empty file is no recording, and must not push one out.
    const bool keeps_old = fstatat(directory, name.c_str(), &status, 0) == 0 && status.st_size > 0;
    // Another recorder may have moved it a moment ago.
    if (keeps_old && renameat(directory, name.c_str(), directory, old.c_str()) != 0 &&
        errno != ENOENT)
        throw cannot_keep(errno);
    if (!pending_->commit()) {
        const int error = errno;
        if (keeps_old)
            renameat(directory, old.c_str(), directory, name.c_str());
        throw cannot_write(error);
    }
    pending_.reset();
    link_ = Fd(openat(directory, name.c_str(), O_PATH | O_CLOEXEC | O_NOFOLLOW));
}

bool RecordOutput::was_cut_short() {
    struct stat status {};
    if (is_pipe() || fstat(file_.get(), &status) != 0 ||
        static_cast<uint64_t>(status.st_size) >= writer_->size())
        return false;
    failure_.emplace(fmt::format("another program cut {} short while it was recorded", name_),
                     "record again, to a file that nothing else writes");
    is_spoiled_ = true;
    return true;
}

void RecordOutput::write(std::string_view records, bool is_in_haste) {
    if (failure_ || records.empty())
        return;
    if (was_cut_short())
        return;
    unpacked_bytes_ += records.size();
    if (compressor_)
        compressor_->set_haste(is_in_haste);
    if (const int error = writer_->append(compressor_ ? compressor_->pack(records) : records))
        failure_ = cannot_write(error);
}

void RecordOutput::finish(const Sections& sections) {
    if (const int error = failure_ || was_cut_short() ? 0 : writer_->finish(sections))
        failure_ = cannot_write(error);
    // A network file system may report a failed write only when a descriptor is closed.
    if (!failure_ && !is_pipe() && close(dup(file_.get())) != 0)
        failure_ = cannot_write(errno);
}

std::optional<Error> RecordOutput::find_again() {
    struct stat status {};
    if (!place_ || is_spoiled_ || fstat(file_.get(), &status) != 0 ||
        names_file(AT_FDCWD, name_, status))
        return std::nullopt;

    // The next recorder replaces what has this one's name with ".old", so that is no safe place.
    const std::string wanted = name_;
    std::error_code ignored;
    const std::filesystem::path moved =
        std::filesystem::read_symlink(path_of_descriptor(link_), ignored);
    const bool has_name = names_file(AT_FDCWD, moved, status);
    if (has_name && moved.filename() != place_->name() + ".old") {
        name_ = moved;
        return Error(fmt::format("{} was moved during the run, and is now {}", wanted, name_));
    }
    for (const std::string& path : {wanted, place_->name(), "/var/tmp/" + place_->name()}) {
        if (const auto copy = copy_to_new_file(file_, path)) {
            name_ = *copy;
            return Error(fmt::format("{} was removed or replaced during the run, so the recording "
                                     "was saved again, as {}",
                                     wanted, name_),
                         "give each recorder a file of its own with -o");
        }
    }
    if (has_name) {
        name_ = moved;
        return Error(fmt::format("{} was replaced during the run, and is now {}", wanted, name_));
    }
    failure_.emplace(fmt::format("{} was removed during the run, and cannot be saved again: {}",
                                 wanted, strerror(errno)),
                     "make room, and record again");
    is_spoiled_ = true;
    return std::nullopt;
}

bool RecordOutput::stamp_name() {
    struct stat own {};
    if (!place_ || fstat(file_.get(), &own) != 0 ||
        !names_file(place_->directory(), place_->name(), own))
        return false;
    // A name can be taken, as when two files end within a hundredth of a second.
    const int directory = place_->directory();
    std::string stamp;
    for (uint64_t time = nanoseconds_now(CLOCK_REALTIME) / 10'000'000;; time++) {
        stamp = fmt::format(".{:%Y%m%d%H%M%S}{:02}",
                            fmt::localtime(static_cast<time_t>(time / 100)), time % 100);
        if (faccessat(directory, (place_->name() + stamp).c_str(), F_OK, AT_SYMLINK_NOFOLLOW) != 0)
            break;
    }
    if (renameat(directory, place_->name().c_str(), directory, (place_->name() + stamp).c_str()) !=
        0)
        throw Error(fmt::format("cannot rename {0} to {0}{1}: {2}", name_, stamp, strerror(errno)),
                    "the recording is whole; name a file in a directory of your own with -o");
    name_ += stamp;
    // The chosen name may be a link to another.
    std::error_code ignored;
    if (!names_file(AT_FDCWD, name_, own))
        name_ = std::filesystem::read_symlink(path_of_descriptor(link_), ignored);
    return true;
}

Fd RecordOutput::start_again() {
    Fd finished = std::move(file_);
    unpacked_bytes_ = 0;
    if (!is_in_memory_)
        open_place();
    create();
    return finished;
}

double RecordOutput::ratio() const {
    return static_cast<double>(unpacked_bytes_) /
           static_cast<double>(std::max<uint64_t>(writer_->record_bytes(), 1));
}

}  // namespace perfx
