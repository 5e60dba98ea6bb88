// SPDX-License-Identifier: GPL-2.0
#include "perfdata/format.h"

#include <array>

namespace perfx {
namespace {

using enum RecordShape::Tail;

// In order of type.
constexpr auto shapes = std::to_array<RecordShape>({
    {1, "MMAP", 40, name},
    {2, "LOST", 24, none},
    {3, "COMM", 16, name},
    {4, "EXIT", 32, none},
    {5, "THROTTLE", 32, none},
    {6, "UNTHROTTLE", 32, none},
    {7, "FORK", 32, none},
    {8, "READ", 24, any},
    {9, "SAMPLE", 8, any},
    {10, "MMAP2", 72, name},
    {11, "AUX", 32, none},
    {12, "ITRACE_START", 16, none},
    {13, "LOST_SAMPLES", 16, none},
    {14, "SWITCH", 8, none},
    {15, "SWITCH_CPU_WIDE", 16, none},
    {16, "NAMESPACES", 24, any},
    {17, "KSYMBOL", 24, name},
    {18, "BPF_EVENT", 24, none},
    {19, "CGROUP", 16, name},
    {20, "TEXT_POKE", 20, any},
    {21, "AUX_OUTPUT_HW_ID", 16, none},
    {22, "CALLCHAIN_DEFERRED", 24, any},
    {64, "ATTR", 72, any},
    {65, "EVENT_TYPE", 16, name},
    {66, "TRACING_DATA", 12, any},
    {67, "BUILD_ID", 36, name},
    {68, "FINISHED_ROUND", 8, none},
    {69, "ID_INDEX", 16, any},
    {70, "AUXTRACE_INFO", 16, any},
    {71, "AUXTRACE", 48, none},
    {72, "AUXTRACE_ERROR", 40, any},
    {73, "THREAD_MAP", 16, any},
    {74, "CPU_MAP", 10, any},
    {75, "STAT_CONFIG", 16, any},
    {76, "STAT", 48, none},
    {77, "STAT_ROUND", 24, none},
    {78, "EVENT_UPDATE", 24, any},
    {79, "TIME_CONV", 32, any},
    {80, "FEATURE", 16, any},
    {81, "COMPRESSED", 8, any},
    {82, "FINISHED_INIT", 8, none},
    {83, "COMPRESSED2", 16, any},
    {84, "BPF_METADATA", 16, any},
    {85, "SCHEDSTAT_CPU", 16, any},
    {86, "SCHEDSTAT_DOMAIN", 16, any},
    {32769, "SIMPLEPERF_KERNEL_SYMBOL", 8, any},
    {32770, "SIMPLEPERF_DSO", 8, any},
    {32771, "SIMPLEPERF_SYMBOL", 8, any},
    {32772, "SIMPLEPERF_SPLIT", 8, any},
    {32773, "SIMPLEPERF_SPLIT_END", 8, any},
    {32774, "SIMPLEPERF_EVENT_ID", 8, any},
    {32775, "SIMPLEPERF_CALLCHAIN", 8, any},
    {32776, "SIMPLEPERF_UNWINDING_RESULT", 8, any},
    {32777, "SIMPLEPERF_TRACING_DATA", 8, any},
    {32778, "SIMPLEPERF_DEBUG", 8, any},
});

}  // namespace

const RecordShape* shape_of(uint32_t type) {
    const auto* found = std::ranges::lower_bound(shapes, type, {}, &RecordShape::type);
    return found != shapes.end() && found->type == type ? found : nullptr;
}

Record with_bulk_data(Record record, Bytes all) {
    if (record.type >= record_type::first_of_simpleperf &&
        record.type <= record_type::last_of_simpleperf) {
        // Their size has 32 bits, with the upper half in `misc`. The whole body counts as bulk.
        record.length |= uint32_t{record.misc} << 16;
        record.size = std::min<uint64_t>(record.length, record_header_size);
        record.misc = 0;
    } else if (record.type == record_type::auxtrace && all.size() >= 16) {
        const auto bulk = load<uint64_t>(all.data() + 8, record.swapped);
        record.length += std::min<uint64_t>(bulk, INT64_MAX / 2);
    } else if (record.type == record_type::tracing_data && all.size() >= 12 && record.size <= 16) {
        // Old versions of simpleperf have the data inside a longer record.
        record.length += load<uint32_t>(all.data() + 8, record.swapped);
    }
    record.bytes = all.first(std::min<size_t>(record.size, all.size()));
    return record;
}

}  // namespace perfx
