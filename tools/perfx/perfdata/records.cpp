// SPDX-License-Identifier: GPL-2.0
#include "perfdata/records.h"

#include <sys/mman.h>

namespace perfx {
namespace {

constexpr size_t max_build_id_size = 20;

// Recorders write zeros for a file that has none.
BuildId id_unless_zero(Bytes bytes, size_t size) {
    const BuildId id = build_id_from(bytes.first(std::min(size, max_build_id_size)));
    return id.find_first_not_of('0') == BuildId::npos ? BuildId() : id;
}

}  // namespace

MmapRecord read_mmap(const Record& record) {
    ByteReader in = record.body();
    MmapRecord map{};
    map.pid = in.read<int32_t>();
    map.tid = in.read<int32_t>();
    map.start = in.read<uint64_t>();
    map.size = in.read<uint64_t>();
    map.offset = in.read<uint64_t>();
    if (record.type == PERF_RECORD_MMAP) {
        map.protection = (record.misc & PERF_RECORD_MISC_MMAP_DATA) != 0 ? 0 : PROT_EXEC;
    } else {
        if ((record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
            const auto size = std::to_integer<size_t>(in.take(4)[0]);
            map.build_id = id_unless_zero(in.take(max_build_id_size), size);
        } else {
            map.major = in.read<uint32_t>();
            map.minor = in.read<uint32_t>();
            map.inode = in.read<uint64_t>();
            map.generation = in.read<uint64_t>();
        }
        map.protection = in.read<uint32_t>();
        map.flags = in.read<uint32_t>();
    }
    map.path = text_before_nul(in.rest());
    return map;
}

CommRecord read_comm(const Record& record) {
    ByteReader in = record.body();
    return {in.read<int32_t>(), in.read<int32_t>(), text_before_nul(in.rest()),
            (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
}

TaskRecord read_task(const Record& record) {
    ByteReader in = record.body();
    return {in.read<int32_t>(), in.read<int32_t>(), in.read<int32_t>(), in.read<int32_t>(),
            in.read<uint64_t>()};
}

KsymbolRecord read_ksymbol(const Record& record) {
    ByteReader in = record.body();
    return {in.read<uint64_t>(), in.read<uint32_t>(), in.read<uint16_t>(), in.read<uint16_t>(),
            text_before_nul(in.rest())};
}

CgroupRecord read_cgroup(const Record& record) {
    ByteReader in = record.body();
    return {in.read<uint64_t>(), text_before_nul(in.rest())};
}

BuildIdRecord read_build_id(const Record& record) {
    constexpr uint16_t has_size = 1 << 15;
    ByteReader in = record.body();
    in.read<int32_t>();
    const Bytes id = in.take(max_build_id_size + 4);
    const size_t size = (record.misc & has_size) != 0
                            ? std::to_integer<size_t>(id[max_build_id_size])
                            : max_build_id_size;
    return {static_cast<unsigned>(record.misc & PERF_RECORD_MISC_CPUMODE_MASK),
            id_unless_zero(id, size), std::string(text_before_nul(in.rest()))};
}

uint64_t read_lost_count(const Record& record) {
    ByteReader in = record.body();
    if (record.type == PERF_RECORD_LOST)
        in.read<uint64_t>();
    return in.read<uint64_t>();
}

}  // namespace perfx
