// SPDX-License-Identifier: GPL-2.0
// The records that a recorder makes up, in the kernel's layouts. records.h reads them back.
#pragma once

#include "base/byte_writer.h"
#include "perfdata/events.h"
#include "perfdata/records.h"

namespace perfx {

// Where a record of the kernel's kind says that it came from. Readers take an id of 0 for the
// first event, and a time of 0 for "before anything else".
struct MadeOrigin {
    uint64_t sample_type = 0;
    uint64_t id = 0;
    int cpu = 0;
    uint64_t time = 0;
};

// The header, and then `body`.
std::string make_record(uint32_t type, uint16_t misc, std::string_view body);

// With a build id, it has no inode. `cpu_mode` is PERF_RECORD_MISC_USER or _KERNEL.
std::string make_mmap(const MmapRecord& map, uint16_t cpu_mode, const MadeOrigin& origin);
std::string make_comm(const CommRecord& comm, const MadeOrigin& origin);
// Of a task that was already running, whose maps are not its parent's.
std::string make_fork(const TaskRecord& task, const MadeOrigin& origin);
std::string make_ksymbol(const KsymbolRecord& code, const MadeOrigin& origin);
std::string make_lost(uint64_t count, const MadeOrigin& origin);
std::string make_lost_samples(uint64_t count, const MadeOrigin& origin);
// `type` is 0 in a header section.
std::string make_build_id(const BuildIdRecord& entry, uint32_t type);

// Puts `id` in place of the inode in an MMAP2 record.
void set_build_id(std::span<char> mmap2, const BuildId& id);

}  // namespace perfx
