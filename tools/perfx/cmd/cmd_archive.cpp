// SPDX-License-Identifier: GPL-2.0
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/query/needed_binaries.h"
#include "base/parallel.h"
#include "base/pending_file.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/reading.h"

namespace perfx {
namespace {

// A file, which appears once it is whole, or a stream.
class Destination {
public:
    Destination(const std::string& path, const RecordingFiles& recording) : path_(path) {
        if (path == "-") {
            stream_ = Fd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
            struct stat status {};
            check(fstat(STDOUT_FILENO, &status) == 0);
            refuse_if_part_of(recording, status);
        } else if ((place_ = OutputPlace::find(path))) {
            if (const struct stat* existing = place_->existing())
                refuse_if_part_of(recording, *existing);
            if (place_->is_stream())
                stream_ = place_->open_existing(O_WRONLY);
            else
                file_.emplace(*place_);
        }
        check(fd() >= 0);
        if (isatty(fd()) != 0)
            throw UsageError("an archive is not for a terminal", "name a file with -o");
    }

    bool is_stdout() const { return !place_ || place_->is_own_stdout(); }
    void write(std::string_view bytes) const { check(write_all(fd(), bytes)); }
    // The recording may well be deleted next, so the archive has to be on the disk.
    void finish() { check(!file_ || (fsync(fd()) == 0 && file_->commit())); }

private:
    void refuse_if_part_of(const RecordingFiles& recording, const struct stat& existing) const {
        const auto refuse_if = [&](const Input& input) {
            struct stat status {};
            if (fstat(input.fd().get(), &status) == 0 && is_same_file(status, existing))
                throw UsageError(fmt::format("{} is the recording itself", path_),
                                 "give -o another name");
        };
        refuse_if(*recording.main);
        for (const auto& [number, file] : recording.threads)
            refuse_if(*file);
    }

    int fd() const { return file_ ? file_->fd().get() : stream_.get(); }

    void check(bool succeeded) const {
        if (succeeded)
            return;
        const char* cause = strerror(errno);
        throw Error(fmt::format("cannot write {}: {}", path_ == "-" ? "to stdout" : path_, cause),
                    "give -o a file in a directory that you can write, and that has room");
    }

    const std::string& path_;
    Fd stream_;
    std::optional<OutputPlace> place_;
    std::optional<PendingFile> file_;
};

std::string default_name(const std::string& input) {
    if (input == "-")
        return "perf.data.tar.zst";
    const std::string stem = input.substr(0, input.find_last_not_of('/') + 1);
    return stem.ends_with(".tar.zst") ? stem : stem + ".tar.zst";
}

class ArchiveCommand : public Command {
public:
    Usage usage() const override { return {"archive", "[RECORDING]", false, "--unpack"}; }

    std::vector<Option> options() override {
        // clang-format off
        const std::vector<Option> own = {
            {'o', "output", file_value, "the archive, or - for stdout; by default RECORDING.tar.zst",
             [&](Text t) { named_ = t; }},
            {'v', "verbose", "", "list the files", [&](Text) { lists_files_ = true; }},
            {0, "all", "", "accepted for perf's sake; the recording is always packed", [](Text) {}},
        };
        // clang-format on
        return joined({only(reading_.input_options(), "input force strict jobs"), own,
                       only(reading_.symbol_options(), "vmlinux kallsyms symfs buildid-dir")});
    }

    int run(const Arguments& operands) override {
        if (operands.size() + (reading_.input.empty() ? 0 : 1) > 1)
            throw UsageError("an archive holds one recording", "to name the archive, give -o");
        if (named_ && named_->empty())
            throw UsageError("-o is empty", "give it a file's name");
        if (!operands.empty())
            reading_.input = operands[0];
        reading_.finish({});
        reading_.may_page = false;
        reading_.verbose = true;

        const Session session(reading_.input, reading_.session);
        const std::string name = named_.value_or(default_name(reading_.input));
        if (!named_ && name == reading_.input)
            throw UsageError(fmt::format("{} has an archive's name already", name),
                             "to pack it again, name the result with -o");
        Destination destination(name, session.recording().files);

        NeededBinaries needed = find_needed_binaries(session);
        parallel_for(needed.binaries.size(), reading_.session.read.jobs,
                     [&](size_t i, unsigned) { session.symbol_at(*needed.binaries[i], 0); });
        const std::vector<ArchiveMember> members = session.archive_members();

        Output output = reading_.make_output();
        needed.losses.forget(Loss::undecoded_trace_bytes);
        reading_.warn_of(needed.losses, output);
        reading_.warn_of_symbols(session.symbol_problems(), output);
        const uint64_t size = write_archive(
            session.recording().files, members,
            [&](std::string_view bytes) { destination.write(bytes); },
            reading_.session.read.show_progress);
        destination.finish();

        std::string text;
        size_t files = 0;
        for (const ArchiveMember& member : members) {
            files += member.link_target.empty() ? 1 : 0;
            if (lists_files_ && member.link_target.empty())
                text += fmt::format("{:>12}  {}\n", member.content.size(), printable(member.name));
        }
        text += fmt::format("{}: the recording and {} file{} of symbols, in {:.1f} MB\n",
                            name == "-" ? "stdout" : printable(name), files, files == 1 ? "" : "s",
                            static_cast<double>(size) / 1e6);
        if (destination.is_stdout())
            write_all(STDERR_FILENO, text);
        else
            output.write(text);
        reading_.check_strictly();
        return 0;
    }

private:
    Reading reading_;
    // What -o gave.
    std::optional<std::string> named_;
    bool lists_files_ = false;
};

}  // namespace

std::unique_ptr<Command> make_archive() {
    return std::make_unique<ArchiveCommand>();
}

}  // namespace perfx
