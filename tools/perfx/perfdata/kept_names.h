// SPDX-License-Identifier: GPL-2.0
// What the recorder stores so that samples can be named after their processes and files are gone.
// These are parts of perfx's own section of the header.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/build_id.h"

namespace perfx {

// A symbol that the recording itself names.
struct RecordedSymbol {
    uint64_t start;
    uint64_t size;
    std::string name;
};

// One content of a mapped file whose records have no build id.
struct FileVersion {
    uint32_t major = 0;
    uint32_t minor = 0;
    uint64_t inode = 0;
    // The time of its first mapping. A later version of the same inode takes over from its own.
    uint64_t since = 0;
    // It was removed or changed before the recorder could read it.
    bool is_lost = false;
    // See ElfFile::content_id(). It is the build id if that was found too late for the records, and
    // empty if neither is known.
    BuildId content_id;
};

// Who a process was, which decides whether a JIT map can be its own.
struct ProcessIdentity {
    // In its own PID namespace.
    int inner_pid = 0;
    std::optional<uint32_t> user;
    // It did not start before this many nanoseconds since 1970.
    uint64_t started = 0;
};

// A process that had code in memory that no program or library backs.
struct JitProcess {
    ProcessIdentity identity;
    // Its map at the end of the run, as one zstd frame. Empty if it had none.
    std::string packed_map;
    // The start of each mapping of a file in which it keeps generated code.
    std::vector<uint64_t> file_mappings;
};

// A JIT compiler's jitdump file, without the instructions and lines that no sample needs.
struct StoredJitDump {
    int pid = 0;
    std::string path;
    // The time at which the process mapped it.
    uint64_t since = 0;
    // Of the file that it was made from.
    uint64_t original_size = 0;
    uint64_t damaged_bytes = 0;
    // As one zstd frame. Empty if no sample needs any of it.
    std::string packed;
};

// One instant on the records' clock, on CLOCK_MONOTONIC and on the CPU's counter.
struct ClockReading {
    uint64_t time = 0;
    uint64_t monotonic = 0;
    // It is 0 on an architecture whose counter perfx does not read.
    uint64_t counter = 0;
};

// A function of the kernel, and its distance from the first of the list.
struct KernelLandmark {
    std::string name;
    uint64_t offset;
};

struct KeptNames {
    std::vector<FileVersion> files;
    // The sampled symbols of binaries that were too large to cache, by build id or content id.
    std::map<BuildId, std::vector<RecordedSymbol>> symbols;
    // By pid.
    std::map<int, JitProcess> jit_processes;
    std::vector<StoredJitDump> jit_dumps;
    // In order of time. They put the dumps' times on the records' clock.
    std::vector<ClockReading> clock_readings;
    // They tell a list of this kernel's symbols from another build's.
    std::vector<KernelLandmark> kernel_landmarks;
};

}  // namespace perfx
