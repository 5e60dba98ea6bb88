// SPDX-License-Identifier: GPL-2.0
#include "perfdata/archive.h"

#include <fmt/core.h>
#include <set>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "base/text.h"
#include "perfdata/tar_reader.h"
#include "perfdata/tar_writer.h"

namespace perfx {
namespace {

constexpr size_t most_entries = 32768;
constexpr size_t longest_member_name = 4096;
constexpr uint64_t most_expansion = 1000;
constexpr uint64_t always_allowed = uint64_t{1} << 30;
// For the headers and padding of all entries together.
constexpr uint64_t most_framing = uint64_t{256} << 20;

constexpr std::string_view single_file = "perf.data";
constexpr std::string_view main_of_threads = "perf.data/data";
constexpr std::string_view thread_prefix = "perf.data/data.";

uint64_t most_content(uint64_t archive_size) {
    return std::max(always_allowed, archive_size * most_expansion);
}

// Each file holds a descriptor. Returns how many files there can be, with some to spare.
size_t raise_descriptor_limit() {
    constexpr rlim_t spare = 64;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlimit raised = limit;
    raised.rlim_cur = std::min(limit.rlim_max, limit.rlim_cur + most_entries);
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    return limit.rlim_cur - std::min(spare, limit.rlim_cur / 2);
}

class ArchiveReader {
public:
    explicit ArchiveReader(const Input& input)
        : input_(input), allowance_(most_content(input.size())) {
        archive_.name = input.name();
    }

    Archive read(bool show_progress) {
        Progress progress(show_progress, "unpacking", input_.size());
        read_tar(input_, allowance_ + most_framing, progress,
                 [&](const TarEntry& entry) { return take(entry); });
        if (!archive_.recording.main) {
            throw Error(fmt::format("{} is a tar file with no perf.data in it", input_.name()),
                        "-i takes what `perfx archive` wrote; if this is from `perf archive`, "
                        "unpack it in ~/.debug and give -i the recording");
        }
        return std::move(archive_);
    }

private:
    [[noreturn]] void refuse(const std::string& fault) const {
        throw Error(fmt::format("{} {}", input_.name(), fault),
                    "`perfx archive` writes no such thing; see what it holds with `tar tvf`");
    }

    // These could do no harm here, but could to whoever unpacks the archive with tar next.
    std::string checked_name(const TarEntry& entry) {
        if (entry.name.size() > longest_member_name)
            refuse(fmt::format("has a name of more than {} bytes", longest_member_name));
        std::string name;
        for (size_t at = 0; at < entry.name.size();) {
            const size_t end = std::min(entry.name.find('/', at), entry.name.size());
            const std::string_view part = std::string_view(entry.name).substr(at, end - at);
            if (part == ".." || end == 0)
                refuse(fmt::format("has a path that leads out of it: {}", entry.name));
            if (!part.empty() && part != ".")
                name.append(name.empty() ? "" : "/").append(part);
            at = end + 1;
        }
        if (entry.kind == TarEntry::Kind::special)
            refuse(fmt::format("has a device, a FIFO or a sparse file: {}", name));
        if (entry.kind != TarEntry::Kind::directory && !seen_.insert(name).second)
            refuse(fmt::format("has two entries named {}", name));
        return name;
    }

    // Null for a file that is of no use.
    SharedInput* slot_for(const std::string& name) {
        if (name == single_file || name == main_of_threads)
            return &archive_.recording.main;
        if (name.starts_with(thread_prefix)) {
            const auto number = parse_unsigned(name.substr(thread_prefix.size()));
            return number ? &archive_.recording.threads[*number] : nullptr;
        }
        if (name == "perf.symbols.tar.bz2") {
            throw Error(fmt::format("{} is from `perf archive --all`", input_.name()),
                        "unpack it, unpack its perf.symbols.tar.bz2 in ~/.debug, and give -i the "
                        "recording");
        }
        const bool wanted =
            name.starts_with(archive_cache) || name.starts_with(std::string(archive_symfs) + '/');
        return wanted ? &archive_.files[name] : nullptr;
    }

    std::shared_ptr<Input> make_file(uint64_t size) {
        if (++files_ > most_files_) {
            throw Error(fmt::format("{} has more than the {} files that can be open at once",
                                    input_.name(), most_files_),
                        "raise the limit with `ulimit -n`, or unpack it with `tar xf`");
        }
        auto file = std::make_shared<Input>(Input::temporary(input_.name()));
        struct statvfs room {};
        if (fstatvfs(file->fd().get(), &room) == 0 && room.f_blocks != 0 &&
            size > uint64_t{room.f_bavail} * room.f_frsize) {
            throw Error(fmt::format("there is no room to unpack {}, which has a file of {} bytes",
                                    input_.name(), size),
                        "set TMPDIR to a directory with more room");
        }
        return file;
    }

    Input* take(const TarEntry& entry) {
        if (++entries_ > most_entries)
            refuse(fmt::format("has more than {} entries", most_entries));
        const std::string name = checked_name(entry);
        if (entry.size > allowance_) {
            refuse(fmt::format("claims to hold more than the limit for its size, {} MiB",
                               most_content(input_.size()) >> 20));
        }
        allowance_ -= entry.size;

        SharedInput* slot = entry.kind == TarEntry::Kind::file ? slot_for(name) : nullptr;
        if (!slot)
            return nullptr;
        if (*slot)
            refuse(fmt::format("has two entries for {}", name));
        const std::shared_ptr<Input> file = make_file(entry.size);
        *slot = file;
        return file.get();
    }

    const Input& input_;
    uint64_t allowance_;
    const size_t most_files_ = raise_descriptor_limit();
    size_t entries_ = 0;
    size_t files_ = 0;
    std::set<std::string> seen_;
    Archive archive_;
};

std::vector<std::pair<std::string, SharedInput>> named(const RecordingFiles& recording) {
    std::vector<std::pair<std::string, SharedInput>> files;
    files.emplace_back(recording.threads.empty() ? single_file : main_of_threads, recording.main);
    for (const auto& [number, file] : recording.threads)
        files.emplace_back(fmt::format("{}{}", thread_prefix, number), file);
    return files;
}

}  // namespace

std::shared_ptr<const Archive> open_archive(const Input& input, bool show_progress) {
    return is_tar(input) ? std::make_shared<Archive>(ArchiveReader(input).read(show_progress))
                         : nullptr;
}

uint64_t write_archive(const RecordingFiles& recording, const std::vector<ArchiveMember>& members,
                       const Sink& sink, bool show_progress) {
    const auto too_much = [](const std::string& fault) {
        return Error(fmt::format("the archive would {}, and perfx would refuse to read it", fault),
                     "copy the recording and the build-id cache themselves");
    };
    const auto files = named(recording);
    if (files.size() + members.size() > most_entries)
        throw too_much(fmt::format("have more than {} entries", most_entries));
    uint64_t content = 0;
    for (const auto& [name, file] : files)
        content += file->size();
    for (const ArchiveMember& member : members) {
        content += member.content.size();
        if (member.name.size() > longest_member_name)
            throw too_much(fmt::format("have a name of more than {} bytes", longest_member_name));
    }

    uint64_t size = 0;
    Progress progress(show_progress, "packing", content);
    TarWriter tar([&](std::string_view bytes) {
        sink(bytes);
        size += bytes.size();
    });
    const auto write = [&](Bytes piece) {
        piece = piece.first(std::min(piece.size(), Window::capacity));
        tar.write(piece);
        progress.advance(piece.size());
        return piece.size();
    };
    for (const auto& [name, file] : files) {
        tar.start_file(name, file->size());
        Window window(*file, file->size());
        for (uint64_t at = 0; at < file->size();)
            at += write(window.at(at, 1));
    }
    for (const ArchiveMember& member : members) {
        if (!member.link_target.empty()) {
            tar.add_link(member.name, member.link_target);
            continue;
        }
        tar.start_file(member.name, member.content.size());
        for (size_t at = 0; at < member.content.size();)
            at += write(member.content.subspan(at));
    }
    tar.finish();
    if (content > most_content(size))
        throw too_much(fmt::format("grow more than {} times when unpacked", most_expansion));
    return size;
}

}  // namespace perfx
