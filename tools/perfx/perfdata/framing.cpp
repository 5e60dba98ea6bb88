// SPDX-License-Identifier: GPL-2.0
#include "perfdata/framing.h"

#include <cerrno>
#include <climits>
#include <unistd.h>

#include "perfdata/allocation_records.h"

namespace perfx {
namespace {

// Three in a row are good by chance too rarely to matter, and more would lose what lies between
// two faults.
constexpr int records_in_a_run = 3;
// No writer has a type beyond this, and random bytes nearly always do.
constexpr uint32_t last_likely_type = UINT16_MAX;
constexpr uint64_t sector_size = 512;

bool fits_shape(const Record& record, const RecordShape& shape) {
    const size_t origin = record.is_from_kernel() ? max_origin_size : 0;
    const Bytes tail = record.bytes.subspan(shape.fixed_size);
    if (record.is_from_kernel() && record.size % 8 != 0)
        return false;
    switch (shape.tail) {
    case RecordShape::Tail::none:
        return tail.size() <= origin;
    case RecordShape::Tail::name: {
        if (has_piece_of_extras(record) || is_of_allocations(record))
            return true;
        // Some writers pad names to 64 bytes.
        const size_t name =
            text_before_nul(tail.first(std::min<size_t>(tail.size(), PATH_MAX))).size();
        return name < tail.size() && tail.size() - name <= 64 + origin;
    }
    default:
        return true;
    }
}

}  // namespace

Framing::Verdict Framing::judge(uint64_t offset, Record& record) {
    const Bytes start = window_.at(offset, 2 * record_header_size);
    if (start.size() < record_header_size)
        return Verdict::cut_short;
    record = record_at(start, swapped_);
    if (record.type == 0 || record.type > last_likely_type || record.size < record_header_size)
        return Verdict::bad;
    if (record.length > end_ - offset)
        return shape_of(record.type) != nullptr ? Verdict::cut_short : Verdict::bad;
    // With the next header, which is looked at before this record is taken.
    record.bytes = window_.at(offset, record.size + record_header_size).first(record.size);
    return judge_content(record);
}

Framing::Verdict Framing::judge_content(const Record& record) {
    if (record.type == PERF_RECORD_SAMPLE) {
        if (events_.all().empty())
            return Verdict::good;
        const RecordedEvent* event = events_.of_sample(record);
        return event != nullptr && decode_sample(record, *event, sample_) == SampleFit::exact
                   ? Verdict::good
                   : Verdict::doubtful;
    }
    const RecordShape* shape = shape_of(record.type);
    return shape != nullptr && record.size >= shape->fixed_size && fits_shape(record, *shape)
               ? Verdict::good
               : Verdict::doubtful;
}

bool Framing::starts_a_run(uint64_t offset) {
    // The run may meet the next fault. A good sample is evidence enough if two start it.
    int samples = 0;
    for (int found = 0; found < records_in_a_run && samples < 2; found++) {
        Record record;
        const Verdict verdict = offset == end_ ? Verdict::cut_short : judge(offset, record);
        if (verdict == Verdict::cut_short && (offset == end_ || samples > 0 || found > 1))
            return found > 0;
        const bool is_unknown = verdict == Verdict::doubtful && shape_of(record.type) == nullptr;
        if (verdict != Verdict::good && !(is_unknown && samples > 0))
            return false;
        samples += record.type == PERF_RECORD_SAMPLE ? 1 : 0;
        offset += record.length;
    }
    return true;
}

uint64_t Framing::end_of_zeros(uint64_t offset, uint64_t until) {
    while (offset < std::min(until, end_)) {
        const std::string_view bytes = text_of(window_.at(offset, 1));
        // All are 0 if the first is, and each equals the next.
        if (bytes[0] != '\0' || bytes.substr(1) != bytes.substr(0, bytes.size() - 1))
            return offset + bytes.find_first_not_of('\0');
        offset += bytes.size();
        // A hole in a sparse file can be terabytes long, and need not be read.
        const off_t data = lseek(input_.fd().get(), static_cast<off_t>(offset), SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            return end_;
        offset = std::max(offset, static_cast<uint64_t>(std::max<off_t>(data, 0)));
    }
    return std::min(offset, end_);
}

std::optional<uint64_t> Framing::find_records(uint64_t from, uint64_t until) {
    // Compressed records and a pipe's header sections have odd sizes, so any byte can start one.
    until = std::min(until, end_);
    // A field that is the same in every sample can pass for a header, and then for a whole run of
    // them. So a run that starts with another record gives way to samples inside that record.
    std::optional<uint64_t> other;
    for (uint64_t offset = from; offset < until; offset++) {
        const Bytes bytes = window_.at(offset, record_header_size);
        if (bytes.size() < record_header_size)
            break;
        const auto type = load<uint32_t>(bytes.data(), swapped_);
        const auto size = load<uint16_t>(bytes.data() + 6, swapped_);
        if (type == 0 && size == 0) {
            // A type is not 0, but three of its bytes may be.
            offset = std::max(offset, end_of_zeros(offset, until + sizeof(type)) - sizeof(type));
            continue;
        }
        if (type == PERF_RECORD_SAMPLE && starts_a_run(offset))
            return offset;
        if (!other && type != 0 && type <= last_likely_type && type != PERF_RECORD_SAMPLE &&
            shape_of(type) != nullptr && starts_a_run(offset)) {
            other = offset;
            until = std::min(offset + size, end_);
        }
    }
    return other;
}

uint64_t Framing::zeroed_before(uint64_t offset, uint64_t length) {
    const std::string_view before = text_of(window_.at(offset - length, length).first(length));
    const uint64_t zeros = length - (before.find_last_not_of('\0') + 1);
    if (zeros == 0)
        return 0;
    const uint64_t run_end = end_of_zeros(offset, end_);
    // Records end in zeros too. Damage comes in whole sectors, so see whether these zeros
    // complete one: by the length of the run, or else by its offset in the file.
    const uint64_t by_length = (offset - run_end) % sector_size, by_offset = offset % sector_size;
    if (run_end < end_ && by_length <= zeros)
        return by_length;
    return by_offset <= zeros ? by_offset : 0;
}

}  // namespace perfx
