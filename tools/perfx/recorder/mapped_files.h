// SPDX-License-Identifier: GPL-2.0
// Finds out which file each mapping is of, and holds on to the programs among them.
//
// The kernel's record has a path and an inode. A container's file can be reached only while its
// process lives, and any file may be removed or overwritten before the run ends. So a file is
// opened as soon as its mapping is seen, checked against the inode, and then held open or copied
// into memory. BinaryKeeper decides at the end what becomes of it.
//
// An inode can be overwritten, or given to another file, between two mappings. Each further mapping
// therefore checks the file again, and one that cannot be checked counts as lost, so that it never
// gets the names of its predecessor.
#pragma once

#include <deque>
#include <map>

#include "perfdata/records.h"
#include "symbols/elf_file.h"
#include "symbols/locator.h"

namespace perfx {

// What was stripped from a program, or what dwz moved out of that.
struct DebugFile {
    // Only the second kind has an id of its own.
    BuildId own_id;
    Fd fd;
    uid_t supplier = anybody;
};

// One content of one file.
struct MappedFile {
    enum class Kind {
        // An ELF file.
        program,
        other,
        // It was removed or changed before it could be opened.
        lost,
        // It may not be read.
        unknown,
    };

    Kind kind = Kind::unknown;
    std::string path;
    // Its latest mapping, without the path.
    MmapRecord map{};
    // The time of its first.
    uint64_t since = 0;
    bool was_executable = false;

    struct stat status {};

    // The rest is for a program.
    BuildId build_id;
    std::vector<GElf_Phdr> segments;
    // Its first records were written before it could be read, and have no build id.
    bool was_read_late = false;
    // Each may be invalid. The file itself is held only where that keeps no mount busy, or where it
    // is too large to copy.
    Fd held;
    Fd copy;
    // Only for a program in another root directory than ours.
    std::optional<std::vector<DebugFile>> debug_files;

    // Whether a mapping of it covers a part of a segment of code.
    bool has_code_in(const MmapRecord& mapping) const;
};

class MappedFiles {
public:
    // Without `holds`, files are only identified. `clock` is that of the records.
    MappedFiles(bool holds, std::optional<clockid_t> clock);

    // Null unless a file may hold code there. `time` is 0 for a mapping from before the run.
    const MappedFile* identify(const MmapRecord& map, uint64_t time);
    const std::deque<MappedFile>& all() const { return files_; }

    // Opens a program again, as it was mapped. It is invalid if that is no longer possible.
    static Fd reopen(const MappedFile& file);
    // The same for reading while the run goes on, or null. One that `is_new` in this run is read
    // into memory if it is small and would keep a mount busy.
    static ElfPointer image_of(const MappedFile& file, bool is_new);
    // Those that can be found now, and that this machine's own packages do not provide.
    static std::vector<DebugFile> debug_files_of(const MappedFile& file, const Fd& program,
                                                 const Locator& locator);

private:
    bool has_changed_since(const struct stat& status, uint64_t time, int pid) const;
    MappedFile read(const MmapRecord& map, uint64_t time, const MappedFile* earlier) const;
    MappedFile& version_for(const MmapRecord& map, uint64_t time, MappedFile* earlier);
    void hold(MappedFile& file, bool is_new);
    Fd copy_in_memory(const Fd& file);

    const bool holds_;
    const std::optional<clockid_t> clock_;
    const uint64_t started_;
    size_t may_hold_;
    off_t may_copy_ = 512 << 20;
    std::deque<MappedFile> files_;
    // By device, inode and generation.
    std::map<std::tuple<uint32_t, uint32_t, uint64_t, uint64_t>, MappedFile*> latest_;
};

// A package manager replaces such a file by a rename, which leaves an open one as it was.
bool is_of_a_package(std::string_view path);

// Whether the process sees other files at the same paths than this one does.
bool has_another_root(int pid);

// The events need most descriptors, and reading /proc needs some. This is a share of the rest.
size_t descriptors_to_spare();

}  // namespace perfx
