// SPDX-License-Identifier: GPL-2.0
#include "perfdata/frame_summary.h"

#include <bit>
#include <fmt/core.h>
#include <libdeflate.h>
#include <zstd.h>

#include "base/byte_writer.h"
#include "perfdata/compress.h"

namespace perfx {
namespace {

static_assert(std::endian::native == std::endian::little, "zstd's own fields are little-endian");

constexpr std::string_view summary_magic = "PERFXSUM";
// zstd's magic and size come before the body, and its size, its checksum and our magic after it.
constexpr size_t summary_head_size = 8;
constexpr size_t summary_tail_size = 8 + summary_magic.size();
// The body starts with the frame's two sizes and the number of checksums.
constexpr size_t summary_sizes_size = 12;
constexpr uint32_t summary_has_index = 1, summary_has_untimed_samples = 2;

// Damage costs what follows it in its frame, and about this much before it.
constexpr size_t bytes_per_checksum = size_t{32} << 10;
// A reader takes no summary of a larger frame, compressed or not.
constexpr uint32_t largest_frame = uint32_t{4} << 20;
// A frame with more than this of other records is better unpacked than copied.
constexpr size_t most_copied_bytes = size_t{128} << 10;

uint32_t crc_of(Bytes bytes, uint32_t before = 0) {
    return libdeflate_crc32(before, bytes.data(), bytes.size());
}

bool is_only_counted(uint32_t type) {
    return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE ||
           type == record_type::finished_round;
}

// Pass 1 does more with the others than a copy would serve for.
bool can_be_copied(const Record& record) {
    const RecordShape* shape = shape_of(record.type);
    return shape != nullptr && record.size >= shape->fixed_size && record.length == record.size &&
           record.type != PERF_RECORD_SAMPLE && record.type != record_type::callchain_deferred &&
           record.type != record_type::auxtrace && !record.is_compressed();
}

// Reads the checksums, and returns how many bytes from `offset` on agree with them.
uint64_t intact_bytes(ByteReader& checksums, const Input& input, uint64_t offset, uint64_t size) {
    const auto bytes = std::make_unique_for_overwrite<std::byte[]>(size);
    input.read(offset, {bytes.get(), size});
    uint64_t intact = 0;
    while (!checksums.rest().empty()) {
        const auto part = checksums.read<uint32_t>(), crc = checksums.read<uint32_t>();
        if (part > size - intact || crc_of({bytes.get() + intact, part}) != crc)
            break;
        intact += part;
    }
    return intact;
}

// Returns whether the copies are whole records, in order, that fit in the frame.
bool read_copies(ByteReader& in, uint32_t unpacked_size, FrameIndex& index) {
    const auto count = in.read<uint32_t>();
    if (count == 0)
        return true;
    const auto unpacked = unpack_frame(text_of(in.rest()), 2 * most_copied_bytes);
    if (!unpacked)
        return false;
    ByteReader offsets(bytes_of(*unpacked), in.swapped());
    ByteReader records = offsets;
    records.take(uint64_t{count} * sizeof(uint32_t));
    index.copies = text_of(records.rest());
    for (uint64_t free_from = 0; index.offsets.size() < count;) {
        if (records.rest().size() < record_header_size)
            return false;
        const Record record = record_at(records.rest(), in.swapped());
        const uint64_t offset = index.offsets.emplace_back(offsets.read<uint32_t>());
        if (!can_be_copied(record) || offset < free_from || offset + record.size > unpacked_size)
            return false;
        free_from = offset + records.take(record.size).size();
    }
    return records.rest().empty();
}

}  // namespace

void FrameSummarizer::add_records(std::string_view records) {
    for (size_t at = 0; at < records.size() && frame_.has_index;) {
        const Record record = record_at(bytes_of(records.substr(at)), false);
        frame_.has_index = record.type == PERF_RECORD_SAMPLE
                               ? index_sample(record)
                               : index_other(record, frame_.unpacked_size + at);
        at += record.length;
    }
    frame_.unpacked_size += records.size();
}

bool FrameSummarizer::index_sample(const Record& record) {
    const RecordedEvent* event = events_.of_sample(record);
    if (event == nullptr || event->samples_totals())
        return false;
    FrameIndex& index = frame_.index;
    index.samples++;
    if (!event->has(PERF_SAMPLE_TIME)) {
        index.has_untimed_samples = true;
        return true;
    }
    size_t at = record_header_size;
    for (const uint64_t field : {PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP, PERF_SAMPLE_TID})
        at += event->has(field) ? sizeof(uint64_t) : 0;
    if (at + sizeof(uint64_t) > record.size)
        return false;
    const auto time = load<uint64_t>(&record.bytes[at], false);
    index.first_sample_time = std::min(index.first_sample_time, time);
    index.last_sample_time = std::max(index.last_sample_time, time);
    return true;
}

bool FrameSummarizer::index_other(const Record& record, size_t offset) {
    FrameIndex& index = frame_.index;
    if (!can_be_copied(record))
        return false;
    if (const RecordOrigin origin = events_.origin_of(record); origin.size > 0) {
        index.first_other_time = std::min(index.first_other_time, origin.time);
        index.last_other_time = std::max(index.last_other_time, origin.time);
    }
    if (is_only_counted(record.type)) {
        index.counts[record.type]++;
        return true;
    }
    index.copies += text_of(record.bytes);
    index.offsets.push_back(static_cast<uint32_t>(offset));
    return index.copies.size() <= most_copied_bytes;
}

FrameSummarizer::Checksum& FrameSummarizer::open_checksum() {
    if (frame_.checksums.empty() || size() - frame_.checksum_start >= bytes_per_checksum) {
        frame_.checksums.emplace_back();
        frame_.checksum_start = size();
    }
    return frame_.checksums.back();
}

void FrameSummarizer::add_compressed(std::string_view record) {
    Checksum& checksum = open_checksum();
    checksum.size += static_cast<uint32_t>(record.size());
    checksum.crc = crc_of(bytes_of(record), checksum.crc);
    frame_.packed_size += record.size();
}

std::string FrameSummarizer::index_bytes() const {
    // The rest of a summary takes less than this.
    constexpr size_t room_for_the_rest = 2000;
    const FrameIndex& index = frame_.index;
    std::string copies;
    if (frame_.has_index && !index.offsets.empty())
        copies = pack_frame(
            std::string(text_of(std::as_bytes(std::span(index.offsets)))).append(index.copies));
    ByteWriter out;
    if (!frame_.has_index || copies.size() > largest_summary - room_for_the_rest)
        return out.u32(0).take();
    out.u32(summary_has_index | (index.has_untimed_samples ? summary_has_untimed_samples : 0));
    out.u32(index.samples).u64(index.first_sample_time).u64(index.last_sample_time);
    out.u64(index.first_other_time).u64(index.last_other_time).u32(index.counts.size());
    for (const auto& [type, count] : index.counts)
        out.u32(type).u32(count);
    return out.u32(index.offsets.size()).raw(copies).take();
}

void FrameSummarizer::end_frame(std::string& record) {
    if (!frame_.is_interrupted) {
        // The last checksum covers the record's header, whose size includes the summary.
        open_checksum();
        const std::string index = index_bytes();
        const size_t body_size =
            summary_sizes_size + frame_.checksums.size() * sizeof(Checksum) + index.size();
        const size_t summary_size = summary_head_size + body_size + summary_tail_size;
        const auto size = static_cast<uint16_t>(record.size() + summary_size);
        std::memcpy(&record[offsetof(perf_event_header, size)], &size, sizeof(size));
        add_compressed(record);

        ByteWriter body, out;
        body.u32(frame_.packed_size + summary_size).u32(frame_.unpacked_size);
        body.u32(frame_.checksums.size());
        for (const Checksum& checksum : frame_.checksums)
            body.put(checksum);
        body.raw(index);
        out.u32(ZSTD_MAGIC_SKIPPABLE_START).u32(body_size + summary_tail_size).raw(body.bytes());
        record += out.u32(body_size).u32(crc_of(bytes_of(body.bytes()))).raw(summary_magic).bytes();
    }
    frame_ = OpenFrame();
}

std::optional<SummarizedFrame> frame_ended_by(const Record& record, uint64_t offset,
                                              const Stream& stream, uint64_t earliest) {
    constexpr size_t overhead = record_header_size + summary_head_size + summary_tail_size;
    if (record.type != record_type::compressed || record.size < overhead ||
        !text_of(record.bytes).ends_with(summary_magic))
        return std::nullopt;
    ByteReader tail(record.bytes.last(summary_tail_size), record.swapped);
    const auto body_size = tail.read<uint32_t>();
    if (body_size < summary_sizes_size || body_size > record.size - overhead)
        return std::nullopt;
    const Bytes body = record.bytes.last(body_size + summary_tail_size).first(body_size);
    if (crc_of(body) != tail.read<uint32_t>())
        return std::nullopt;

    ByteReader in(body, record.swapped);
    const auto packed_size = in.read<uint32_t>(), unpacked_size = in.read<uint32_t>();
    const uint64_t checksums_size = in.read<uint32_t>() * uint64_t{8};
    const uint64_t end = offset + record.size;
    if (packed_size < record.size || packed_size > largest_frame || unpacked_size == 0 ||
        unpacked_size > largest_frame || packed_size > end - stream.begin ||
        checksums_size > in.rest().size())
        return std::nullopt;
    SummarizedFrame frame{end - packed_size, end, end - packed_size, std::string(text_of(body))};
    if (frame.offset >= earliest) {
        ByteReader checksums(in.take(checksums_size), record.swapped);
        const uint64_t size = packed_size - (summary_head_size + body_size + summary_tail_size);
        const uint64_t intact = intact_bytes(checksums, *stream.input, frame.offset, size);
        frame.intact_end = intact == size ? end : frame.offset + intact;
    }
    return frame;
}

uint32_t unpacked_size_of(const SummarizedFrame& frame, bool swapped) {
    return load<uint32_t>(bytes_of(frame.summary).data() + sizeof(uint32_t), swapped);
}

std::optional<FrameIndex> index_of(const SummarizedFrame& frame, bool swapped) {
    FrameIndex index;
    try {
        ByteReader in(bytes_of(frame.summary), swapped);
        in.read<uint32_t>();
        const auto unpacked_size = in.read<uint32_t>();
        in.take(in.read<uint32_t>() * uint64_t{8});
        const auto flags = in.read<uint32_t>();
        // A later version may add flags, for an index that means something else.
        if ((flags & ~summary_has_untimed_samples) != summary_has_index)
            return std::nullopt;
        index.has_untimed_samples = (flags & summary_has_untimed_samples) != 0;
        index.samples = in.read<uint32_t>();
        for (uint64_t* time : {&index.first_sample_time, &index.last_sample_time,
                               &index.first_other_time, &index.last_other_time})
            *time = in.read<uint64_t>();
        uint64_t records = index.samples;
        for (auto left = in.read<uint32_t>(); left > 0; left--) {
            const auto type = in.read<uint32_t>(), count = in.read<uint32_t>();
            if (!is_only_counted(type) || count == 0)
                return std::nullopt;
            index.counts[type] = count;
            records += count;
        }
        if (records > unpacked_size / record_header_size || !read_copies(in, unpacked_size, index))
            return std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
    return index;
}

FrameDecoder::FrameDecoder() : zstd_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
    if (!zstd_)
        throw std::bad_alloc();
}

void FrameDecoder::unpack(const Stream& file, uint64_t offset, uint64_t end,
                          std::span<std::byte> into) {
    packed_.resize(std::max<size_t>(packed_.size(), end - offset));
    const std::span all(packed_.data(), end - offset);
    file.input->read(offset, all);
    // With the records' headers squeezed out, zstd writes straight into the caller's buffer.
    size_t size = 0;
    Bytes rest = all;
    while (rest.size() >= record_header_size) {
        const Record record = record_at(rest, file.swapped);
        if (record.type != record_type::compressed || !record.is_whole())
            break;
        const Bytes data = record.bytes.subspan(record_header_size);
        std::memmove(all.data() + size, data.data(), data.size());
        size += data.size();
        rest = rest.subspan(record.size);
    }
    if (!rest.empty() ||
        ZSTD_decompressDCtx(zstd_.get(), into.data(), into.size(), all.data(), size) != into.size())
        throw Error(fmt::format("the compressed data at offset {:#x} of {} is not what its summary "
                                "says",
                                offset, file.input->name()),
                    "wait for whatever is writing it, or unpack it with `perf inject -o NEW`");
}

}  // namespace perfx
