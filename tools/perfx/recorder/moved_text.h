// SPDX-License-Identifier: GPL-2.0
// Recognizes a program's code that a loader has copied onto other memory at the same addresses,
// most often to give it huge pages.
//
// The kernel reports only the new memory, and never an unmapping, so the records cannot tell such a
// copy from a JIT that got the addresses of an unloaded library. The process's present mappings
// can: the copy lies where the rest of a loaded file says that its code belongs. The recorder then
// adds a record that maps the file there again, and any perf names the samples.
#pragma once

#include <unordered_map>

#include "live/host/processes.h"
#include "recorder/mapped_files.h"

namespace perfx {

class MovedText {
public:
    explicit MovedText(MappedFiles& files) : files_(files) {}

    void notice_code(const MmapRecord& map, const MappedFile& file);
    void notice_fork(int parent, int child);
    // At an exec or an exit.
    void forget(int pid) { code_.erase(pid); }

    // For executable memory that holds no program's code by its record: the mappings of files that
    // it stands for. `maps` are the process's, if they have been read.
    std::vector<MmapRecord> origins_of(const MmapRecord& memory, const ProcessMaps* maps);

private:
    struct Code {
        uint64_t start;
        uint64_t size;
        uint64_t offset;
        const MappedFile* file;
    };

    // A file that a loader has laid out, and what it added to the file's addresses.
    using Layouts = std::vector<std::pair<const MappedFile*, uint64_t>>;

    Layouts layouts_in(const ProcessMaps& maps);

    MappedFiles& files_;
    // Of the process that is being described.
    std::pair<int, Layouts> described_;
    // By pid. The first is the program's.
    std::unordered_map<int, std::vector<Code>> code_;
};

}  // namespace perfx
