// SPDX-License-Identifier: GPL-2.0
#include "perfdata/record_maker.h"

#include <array>
#include <sys/mman.h>

#include "base/text.h"

namespace perfx {
namespace {

constexpr size_t id_room = 20;
constexpr size_t word = 8;
constexpr size_t misc_offset = 4;

std::string id_bytes(const BuildId& id) {
    std::string bytes;
    for (size_t at = 0; at + 2 <= id.size() && bytes.size() < id_room; at += 2)
        bytes += static_cast<char>(parse_unsigned(id.substr(at, 2), 16).value_or(0));
    return bytes;
}

std::string with_origin(uint32_t type, uint16_t misc, ByteWriter& body, const MadeOrigin& origin) {
    const auto has = [&](uint64_t field) { return (origin.sample_type & field) != 0; };
    if (has(PERF_SAMPLE_TID))
        body.u64(0);
    if (has(PERF_SAMPLE_TIME))
        body.u64(origin.time);
    if (has(PERF_SAMPLE_ID))
        body.u64(origin.id);
    if (has(PERF_SAMPLE_STREAM_ID))
        body.u64(origin.id);
    if (has(PERF_SAMPLE_CPU))
        body.put(origin.cpu).u32(0);
    if (has(PERF_SAMPLE_IDENTIFIER))
        body.u64(origin.id);
    return make_record(type, misc, body.bytes());
}

}  // namespace

std::string make_record(uint32_t type, uint16_t misc, std::string_view body) {
    const size_t size = record_header_size + body.size();
    if (size > max_record_size)
        throw Error("a record is too large for perf.data");
    return ByteWriter().put(type).put(misc).put(static_cast<uint16_t>(size)).raw(body).take();
}

std::string make_mmap(const MmapRecord& map, uint16_t cpu_mode, const MadeOrigin& origin) {
    // perf keeps a path in PATH_MAX bytes.
    constexpr size_t longest_path = 4095;
    ByteWriter body;
    body.put(map.pid).put(map.tid).u64(map.start).u64(map.size).u64(map.offset);
    body.u32(map.major).u32(map.minor).u64(map.inode).u64(map.generation);
    body.u32(map.protection).u32(map.flags).padded(map.path.substr(0, longest_path), word);
    const uint16_t misc =
        cpu_mode | ((map.protection & PROT_EXEC) != 0 ? 0 : PERF_RECORD_MISC_MMAP_DATA);
    std::string record = with_origin(PERF_RECORD_MMAP2, misc, body, origin);
    if (!map.build_id.empty())
        set_build_id(record, map.build_id);
    return record;
}

void clear_build_id_flag(std::span<char> mmap2) {
    const uint16_t misc = load<uint16_t>(std::as_bytes(mmap2).data() + misc_offset, false) &
                          ~PERF_RECORD_MISC_MMAP_BUILD_ID;
    std::memcpy(&mmap2[misc_offset], &misc, sizeof(misc));
}

void set_build_id(std::span<char> mmap2, const BuildId& id) {
    constexpr size_t size_offset = 40, id_offset = 44;
    const std::string bytes = id_bytes(id);
    std::ranges::fill(mmap2.subspan(size_offset, id_offset - size_offset + id_room), 0);
    mmap2[size_offset] = static_cast<char>(bytes.size());
    std::ranges::copy(bytes, &mmap2[id_offset]);
    const uint16_t misc = load<uint16_t>(std::as_bytes(mmap2).data() + misc_offset, false) |
                          PERF_RECORD_MISC_MMAP_BUILD_ID;
    std::memcpy(&mmap2[misc_offset], &misc, sizeof(misc));
}

std::string make_comm(const CommRecord& comm, const MadeOrigin& origin) {
    constexpr size_t longest_name = 15;
    ByteWriter body;
    body.put(comm.pid).put(comm.tid).padded(comm.name.substr(0, longest_name), word);
    return with_origin(PERF_RECORD_COMM, comm.is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0, body,
                       origin);
}

std::string make_fork(const TaskRecord& task, const MadeOrigin& origin) {
    ByteWriter body;
    body.put(task.pid).put(task.parent_pid).put(task.tid).put(task.parent_tid).u64(task.time);
    return with_origin(PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, body, origin);
}

std::string make_ksymbol(const KsymbolRecord& code, const MadeOrigin& origin) {
    ByteWriter body;
    body.u64(code.address).u32(code.size).put(code.type).put(code.flags).padded(code.name, word);
    return with_origin(PERF_RECORD_KSYMBOL, 0, body, origin);
}

std::string make_cgroup(const CgroupRecord& cgroup, const MadeOrigin& origin) {
    ByteWriter body;
    body.u64(cgroup.id).padded(cgroup.path, word);
    return with_origin(PERF_RECORD_CGROUP, 0, body, origin);
}

std::string make_lost(uint64_t count, const MadeOrigin& origin) {
    ByteWriter body;
    body.u64(origin.id).u64(count);
    return with_origin(PERF_RECORD_LOST, 0, body, origin);
}

std::string make_lost_samples(uint64_t count, const MadeOrigin& origin) {
    ByteWriter body;
    return with_origin(PERF_RECORD_LOST_SAMPLES, 0, body.u64(count), origin);
}

std::string make_time_conv(const CounterScale& scale) {
    ByteWriter body;
    body.u64(scale.shift).u64(scale.multiplier).u64(scale.zero).u64(scale.cycles).u64(scale.mask);
    body.put(std::array<bool, word>{true, scale.is_short});
    return make_record(record_type::time_conv, 0, body.bytes());
}

std::string make_spe_info(uint32_t pmu_type, bool per_cpu) {
    constexpr uint32_t arm_spe = 4;
    return make_record(record_type::auxtrace_info, 0,
                       ByteWriter().u32(arm_spe).u32(0).u64(pmu_type).u64(per_cpu ? 1 : 0).bytes());
}

void append_trace(const TraceOrigin& origin, std::span<const std::string_view> parts,
                  std::string& records) {
    size_t size = 0;
    for (const std::string_view part : parts)
        size += part.size();
    const size_t padding = -size % word;
    // Nothing uses the reference of an SPE trace.
    ByteWriter body;
    body.u64(size + padding).u64(origin.offset).u64(0);
    body.u32(origin.index).put(origin.tid).put(origin.cpu).u32(0);
    records += make_record(record_type::auxtrace, 0, body.bytes());
    for (const std::string_view part : parts)
        records += part;
    records.append(padding, '\0');
}

std::string make_build_id(const BuildIdRecord& entry, uint32_t type) {
    constexpr uint16_t has_size = 1 << 15;
    constexpr int32_t of_the_host = -1;
    std::string id = id_bytes(entry.id);
    const auto size = static_cast<char>(id.size());
    id.resize(id_room + 4);
    id[id_room] = size;
    return make_record(type, static_cast<uint16_t>(entry.cpu_mode | has_size),
                       ByteWriter().put(of_the_host).raw(id).padded(entry.path, word).bytes());
}

}  // namespace perfx
