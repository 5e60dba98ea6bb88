// SPDX-License-Identifier: GPL-2.0
#include "perfdata/events.h"

#include <bit>
#include <utility>

namespace perfx {
namespace {

constexpr uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
constexpr uint64_t before_id = before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
constexpr uint64_t origin_from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
constexpr uint64_t origin_fields =
    PERF_SAMPLE_TID | PERF_SAMPLE_TIME | origin_from_id | PERF_SAMPLE_IDENTIFIER;
constexpr uint64_t of_varying_size = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                                     PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                                     PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR |
                                     PERF_SAMPLE_AUX | ~known_sample_fields;

size_t size_of_fields(const RecordedEvent& event, uint64_t fields) {
    return 8 * static_cast<size_t>(std::popcount(event.attr.sample_type & fields));
}

FlatLayout flat_layout(const RecordedEvent& event) {
    FlatLayout layout;
    uint64_t left = event.attr.sample_type;
    uint8_t offset = record_header_size, unused = 0;
    const auto lay_out = [&](uint64_t field, uint8_t& where) {
        if (event.has(field))
            where = std::exchange(offset, offset + 8);
        left &= ~field;
    };
    lay_out(PERF_SAMPLE_IDENTIFIER, unused);
    lay_out(PERF_SAMPLE_IP, layout.ip);
    lay_out(PERF_SAMPLE_TID, layout.tid);
    lay_out(PERF_SAMPLE_TIME, layout.time);
    lay_out(PERF_SAMPLE_ADDR, layout.addr);
    lay_out(PERF_SAMPLE_ID, unused);
    lay_out(PERF_SAMPLE_STREAM_ID, unused);
    lay_out(PERF_SAMPLE_CPU, layout.cpu);
    lay_out(PERF_SAMPLE_PERIOD, layout.period);
    lay_out(PERF_SAMPLE_WEIGHT_TYPE,
            event.has(PERF_SAMPLE_WEIGHT_STRUCT) ? layout.weights : layout.weight);
    lay_out(PERF_SAMPLE_DATA_SRC, layout.data_src);
    lay_out(PERF_SAMPLE_PHYS_ADDR, layout.phys_addr);
    layout.size = left == 0 ? offset : 0;
    return layout;
}

std::optional<EventSet::Uniform> common_layout(const std::vector<RecordedEvent>& events) {
    std::optional<EventSet::Uniform> common;
    for (const RecordedEvent& event : events) {
        if (event.is_dummy() || event.is_decoded())
            continue;
        EventSet::Uniform own = {record_header_size + size_of_fields(event, UINT64_MAX), {}};
        if (event.has(PERF_SAMPLE_TIME))
            own.time_offset = record_header_size + size_of_fields(event, before_time);
        if (event.has(of_varying_size) ||
            (common && (common->size != own.size || common->time_offset != own.time_offset)))
            return std::nullopt;
        common = own;
    }
    return common;
}

}  // namespace

EventSet::EventSet(std::vector<RecordedEvent> events) : events_(std::move(events)) {
    if (events_.empty())
        return;
    index_ids();
    for (RecordedEvent& event : events_)
        event.flat = flat_layout(event);
    uniform_ = common_layout(events_);
    const auto has_times = [](const RecordedEvent& event) {
        return event.has(PERF_SAMPLE_TIME) && event.attr.sample_id_all;
    };
    const auto tracks = [](const RecordedEvent& event) {
        return event.attr.mmap || event.attr.mmap2 || event.attr.comm || event.attr.task;
    };
    const auto tracker = std::ranges::find_if(events_, tracks);
    is_timed_ = has_times(tracker != events_.end() ? *tracker : events_.front());

    // Recorders see to it that every event has its id at the same offset.
    const RecordedEvent& first = events_.front();
    const bool has_several = events_.size() > 1 && !events_[1].is_decoded();
    if (has_several && first.has(PERF_SAMPLE_IDENTIFIER)) {
        sample_id_offset_ = record_header_size;
        origin_id_offset_ = 8;
    } else if (has_several && first.has(PERF_SAMPLE_ID)) {
        sample_id_offset_ = record_header_size + size_of_fields(first, before_id);
        origin_id_offset_ = size_of_fields(first, origin_from_id);
    }
}

void EventSet::index_ids() {
    uint64_t last_id = 0;
    first_id_ = UINT64_MAX;
    for (RecordedEvent& event : events_) {
        event.index = static_cast<uint32_t>(&event - events_.data());
        for (const uint64_t id : event.ids) {
            by_id_.emplace(id, &event);
            first_id_ = std::min(first_id_, id);
            last_id = std::max(last_id, id);
        }
    }
    if (by_id_.empty() || last_id - first_id_ > 4 * by_id_.size() + 4096)
        return;
    by_nearby_id_.resize(last_id - first_id_ + 1);
    for (const auto& [id, event] : by_id_)
        by_nearby_id_[id - first_id_] = event;
}

const RecordedEvent* EventSet::with_far_id(uint64_t id) const {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : found->second;
}

RecordOrigin EventSet::origin_of(const Record& record) const {
    RecordOrigin origin;
    if (events_.empty() || !record.is_from_kernel())
        return origin;
    origin.event = events_.data();
    if (!origin.event->attr.sample_id_all)
        return origin;
    const size_t size = record.bytes.size();
    if (origin_id_offset_ > 0 && record_header_size + origin_id_offset_ <= size) {
        const std::byte* id = record.bytes.data() + size - origin_id_offset_;
        if (const RecordedEvent* event = with_id(load<uint64_t>(id, record.swapped)))
            origin.event = event;
    }

    const RecordShape* shape = shape_of(record.type);
    const size_t origin_size = size_of_fields(*origin.event, origin_fields);
    if (shape == nullptr || shape->fixed_size + origin_size > size)
        return origin;
    origin.size = origin_size;
    ByteReader reader(record.bytes.last(origin_size), record.swapped);
    if (origin.event->has(PERF_SAMPLE_TID)) {
        origin.pid = reader.read<int32_t>();
        origin.tid = reader.read<int32_t>();
    }
    if (origin.event->has(PERF_SAMPLE_TIME))
        origin.time = reader.read<uint64_t>();
    // Some tools write -1 for no time, and others 0.
    if (origin.time == UINT64_MAX)
        origin.time = 0;
    reader.take(size_of_fields(*origin.event, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
    if (origin.event->has(PERF_SAMPLE_CPU))
        origin.cpu = reader.read<int32_t>();
    return origin;
}

}  // namespace perfx
