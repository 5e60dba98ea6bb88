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

// Turns the hardware's counter into the records' time, as <linux/perf_event.h> describes.
struct CounterScale {
    uint64_t shift, multiplier, zero;
    // These two matter only if the counter is short.
    uint64_t cycles, mask;
    bool is_short;
};

// Where a piece of a hardware trace came from.
struct TraceOrigin {
    // Of its buffer, counting from 0.
    uint32_t index;
    int tid;
    int cpu;
    // In all that the buffer has held.
    uint64_t offset;
};

// The header, and then `body`.
std::string make_record(uint32_t type, uint16_t misc, std::string_view body);

// With a build id, it has no inode. `cpu_mode` is PERF_RECORD_MISC_USER or _KERNEL.
std::string make_mmap(const MmapRecord& map, uint16_t cpu_mode, const MadeOrigin& origin);
std::string make_comm(const CommRecord& comm, const MadeOrigin& origin);
// Of a task that was already running, whose maps are not its parent's.
std::string make_fork(const TaskRecord& task, const MadeOrigin& origin);
std::string make_ksymbol(const KsymbolRecord& code, const MadeOrigin& origin);
std::string make_cgroup(const CgroupRecord& cgroup, const MadeOrigin& origin);
std::string make_lost(uint64_t count, const MadeOrigin& origin);
std::string make_lost_samples(uint64_t count, const MadeOrigin& origin);
// `type` is 0 in a header section.
std::string make_build_id(const BuildIdRecord& entry, uint32_t type);

std::string make_time_conv(const CounterScale& scale);
// In the first layout, which every perf reads.
std::string make_spe_info(uint32_t pmu_type, bool per_cpu);
// An AUXTRACE record, with `parts` as its bulk data.
void append_trace(const TraceOrigin& origin, std::span<const std::string_view> parts,
                  std::string& records);

// Makes an MMAP2 record say that it has an inode.
void clear_build_id_flag(std::span<char> mmap2);
// Puts `id` in place of the inode in an MMAP2 record.
void set_build_id(std::span<char> mmap2, const BuildId& id);

}  // namespace perfx
