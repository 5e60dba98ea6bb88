// SPDX-License-Identifier: GPL-2.0
// A recording packed with its symbols. It is a tar file of:
//
//   perf.data      or perf.data/data and perf.data/data.N, from `perf record --threads`
//   .debug/        what has a build id, laid out as perf's cache
//   symfs/         what has none, at its recorded path
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/sink.h"
#include "perfdata/input.h"

namespace perfx {

inline constexpr std::string_view archive_cache = ".debug/";
inline constexpr std::string_view archive_symfs = "symfs";

using SharedInput = std::shared_ptr<const Input>;

// A recording as it is stored.
struct RecordingFiles {
    SharedInput main;
    // data.N, by N.
    std::map<uint64_t, SharedInput> threads;
};

// Each file is unpacked to one with no name, and the archive's names are only keys. So nothing
// in it can reach the file system, and nothing is left behind.
struct Archive {
    // For messages.
    std::string name;
    RecordingFiles recording;
    // The rest, by names with no "." or empty parts.
    std::map<std::string, SharedInput, std::less<>> files;
};

// Null if `input` is no tar file. Throws if it is one, but damaged, too large or not of this kind.
std::shared_ptr<const Archive> open_archive(const Input& input, bool show_progress);

// A file to pack, or with a `link_target`, a symbolic link.
struct ArchiveMember {
    std::string name;
    Bytes content;
    // What `content` points into.
    std::shared_ptr<const void> owner;
    std::string link_target;
};

// Returns the size. Throws rather than finish an archive that open_archive() would refuse.
uint64_t write_archive(const RecordingFiles& recording, const std::vector<ArchiveMember>& members,
                       const Sink& sink, bool show_progress);

}  // namespace perfx
