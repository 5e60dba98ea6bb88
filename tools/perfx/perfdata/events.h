// SPDX-License-Identifier: GPL-2.0
// The events of a recording, and which of them a record belongs to.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/timed_access.h"
#include "perfdata/attr.h"
#include "perfdata/format.h"

namespace perfx {

// The newest is PERF_SAMPLE_WEIGHT_STRUCT.
inline constexpr uint64_t known_sample_fields = (uint64_t{1} << 25) - 1;

// Where the fields are, in samples that have only the commonest ones and so all look alike. An
// offset of 0 means that a field is absent, and a size of 0 that the samples are not like that.
struct FlatLayout {
    uint8_t size = 0;
    uint8_t ip = 0, tid = 0, time = 0, addr = 0, cpu = 0, period = 0;
    uint8_t weight = 0, weights = 0, data_src = 0, phys_addr = 0;
};

struct RecordedEvent {
    // An event that writes a trace takes no samples. Those of decoded events come from its trace.
    enum class Origin { sampled, trace, decoded };

    Attr attr{};
    std::vector<uint64_t> ids;
    // Empty if the recording has none.
    std::string name;
    // EventSet sets these two.
    uint32_t index = 0;
    FlatLayout flat;
    Origin origin = Origin::sampled;
    // Its records lack these PERF_SAMPLE_* fields, and pass 2 works them out.
    uint64_t added_fields = 0;

    bool has(uint64_t sample_fields) const {
        return ((attr.sample_type | added_fields) & sample_fields) != 0;
    }
    // It takes no samples, and only collects the other records.
    bool is_dummy() const {
        return attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_DUMMY;
    }
    bool takes_samples() const { return !is_dummy() && origin != Origin::trace; }
    bool is_decoded() const { return origin == Origin::decoded; }
    bool counts_page_faults() const {
        return attr.type == PERF_TYPE_SOFTWARE && (attr.config == PERF_COUNT_SW_PAGE_FAULTS ||
                                                   attr.config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                   attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    }
    // See timed_access.h for these two.
    bool times_accesses() const { return attr.sig_data == timed_accesses_mark; }
    bool has_nearby_stores() const { return attr.sig_data == nearby_stores_mark; }
    // Its samples hold running totals, each of which stands for a sample of its own event.
    bool samples_totals() const {
        return has(PERF_SAMPLE_READ) && (attr.read_format & PERF_FORMAT_ID) != 0;
    }
};

// Who a kernel record other than a sample came from, as far as the recording says.
struct RecordOrigin {
    const RecordedEvent* event = nullptr;
    int pid = -1;
    int tid = -1;
    int cpu = -1;
    uint64_t time = 0;
    // The bytes at the record's end that hold this.
    size_t size = 0;
};

class EventSet {
public:
    // Where every sample has the same size and its time at the same offset.
    struct Uniform {
        size_t size;
        std::optional<size_t> time_offset;
    };

    EventSet() = default;
    explicit EventSet(std::vector<RecordedEvent> events);
    // Pointers to its events are kept, here and elsewhere.
    EventSet(EventSet&&) = default;
    EventSet& operator=(EventSet&&) = default;

    const std::vector<RecordedEvent>& all() const { return events_; }
    // Without the decoded ones, which come last.
    std::span<const RecordedEvent> recorded() const {
        return {events_.begin(), std::ranges::find_if(events_, &RecordedEvent::is_decoded)};
    }
    void rename(size_t index, std::string name) { events_.at(index).name = std::move(name); }
    // Says that pass 2 turns the event's registers into timed accesses.
    void add_timed_accesses(size_t index) {
        events_.at(index).attr.sig_data = timed_accesses_mark;
        events_[index].added_fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
    }

    const RecordedEvent* with_id(uint64_t id) const {
        if (id - first_id_ < by_nearby_id_.size()) [[likely]]
            return by_nearby_id_[id - first_id_];
        return with_far_id(id);
    }

    // Null if its id is unknown.
    [[gnu::always_inline]] const RecordedEvent* of_sample(const Record& record) const {
        if (sample_id_offset_ == 0)
            return events_.empty() ? nullptr : events_.data();
        if (sample_id_offset_ + 8 > record.bytes.size())
            return nullptr;
        // Tools write an id of 0 in the records that they make up.
        const auto id = load<uint64_t>(record.bytes.data() + sample_id_offset_, record.swapped);
        return id == 0 ? events_.data() : with_id(id);
    }

    RecordOrigin origin_of(const Record& record) const;

    // The records of threads and mappings have times, so samples can be placed among them.
    bool is_timed() const { return is_timed_; }
    // Otherwise every sample is taken for the first event's.
    bool can_tell_apart() const {
        return sample_id_offset_ != 0 ||
               std::ranges::count(events_, false, &RecordedEvent::is_dummy) < 2;
    }
    const std::optional<Uniform>& uniform() const { return uniform_; }

private:
    void index_ids();
    const RecordedEvent* with_far_id(uint64_t id) const;

    std::vector<RecordedEvent> events_;
    std::unordered_map<uint64_t, const RecordedEvent*> by_id_;
    // The kernel hands out ids in sequence, so an array nearly always serves.
    uint64_t first_id_ = 0;
    std::vector<const RecordedEvent*> by_nearby_id_;
    // From the start of a sample, and from the end of another record. 0 if there is no id.
    size_t sample_id_offset_ = 0;
    size_t origin_id_offset_ = 0;
    bool is_timed_ = false;
    std::optional<Uniform> uniform_;
};

// PERF_SAMPLE_TID, _TIME, _ID, _STREAM_ID, _CPU and _IDENTIFIER.
inline constexpr size_t max_origin_size = size_t{6} * 8;

}  // namespace perfx
