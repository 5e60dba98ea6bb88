// SPDX-License-Identifier: GPL-2.0
// The records that say what was running. Each function throws if its record is too short.
#pragma once

#include "base/build_id.h"
#include "perfdata/format.h"

namespace perfx {

// PERF_RECORD_MMAP or _MMAP2.
struct MmapRecord {
    int pid;
    int tid;
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    // Either the inode or the build id, or neither.
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t generation;
    BuildId build_id;
    // PROT_* and MAP_*.
    uint32_t protection;
    uint32_t flags;
    std::string_view path;

    // By the kernel's names for memory that no file of the user's backs.
    bool is_anonymous() const {
        return path == "//anon" || path == "[heap]" || path.starts_with("[stack") ||
               path.starts_with("[anon:") || path.starts_with("[anon_shmem:") ||
               path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage") ||
               path.starts_with("/SYSV");
    }
};

struct CommRecord {
    int pid;
    int tid;
    std::string_view name;
    bool is_exec;
};

// PERF_RECORD_FORK or _EXIT.
struct TaskRecord {
    int pid;
    int parent_pid;
    int tid;
    int parent_tid;
    uint64_t time;
};

struct KsymbolRecord {
    uint64_t address;
    uint32_t size;
    uint16_t type;
    uint16_t flags;
    std::string_view name;
};

struct CgroupRecord {
    uint64_t id;
    std::string_view path;
};

// A record of its own in a pipe, and an entry of a header section in a file.
struct BuildIdRecord {
    // PERF_RECORD_MISC_KERNEL and so on.
    unsigned cpu_mode;
    BuildId id;
    std::string path;
};

MmapRecord read_mmap(const Record& record);
CommRecord read_comm(const Record& record);
TaskRecord read_task(const Record& record);
KsymbolRecord read_ksymbol(const Record& record);
CgroupRecord read_cgroup(const Record& record);
BuildIdRecord read_build_id(const Record& record);
// Of PERF_RECORD_LOST or _LOST_SAMPLES.
uint64_t read_lost_count(const Record& record);

}  // namespace perfx
