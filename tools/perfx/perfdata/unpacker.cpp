// SPDX-License-Identifier: GPL-2.0
#include "perfdata/unpacker.h"

#include <fmt/core.h>
#include <zstd.h>

namespace perfx {
namespace {

// Compressed data may grow this many times, beyond a first allowance.
constexpr uint64_t max_expansion = 2000;
// The same for records other than samples, since those are kept in memory.
constexpr uint64_t max_side_band_expansion = 100;

// One block of zstd's.
constexpr size_t unpacked_at_once = size_t{128} << 10;
constexpr std::string_view follows_damage = "it depends on the damaged bytes before it";

bool starts_a_frame(Bytes data) {
    return text_of(data).starts_with("\x28\xb5\x2f\xfd");
}

// The size of the first record and of those after it with the same type and size. With a constant
// stride the processor can run ahead, where it would otherwise wait for each size.
size_t size_of_like_records(Bytes bytes, size_t size) {
    const std::byte* first = bytes.data();
    const auto is_like = [first](const std::byte* other) {
        return std::memcmp(first, other, 4) == 0 && std::memcmp(first + 6, other + 6, 2) == 0;
    };
    size_t at = size;
    while (at + size <= bytes.size() && is_like(first + at))
        at += size;
    return at;
}

}  // namespace

void Allowance::earn(uint64_t compressed_bytes) {
    left_ += compressed_bytes * max_expansion;
    left_for_side_band_ += compressed_bytes * max_side_band_expansion;
}

void Allowance::spend(uint64_t& left, uint64_t size) const {
    if (size > left)
        throw Error(fmt::format("{} grows past the limit when decompressed: {} times, or {} for "
                                "records other than samples",
                                name_, max_expansion, max_side_band_expansion),
                    "if it is a true recording, unpack it with `perf inject -o NEW`");
    left -= size;
}

Unpacker::Unpacker(const PackedStream& stream, PackedRun run, Losses* losses, Allowance* allowance)
    : stream_(stream),
      run_(run),
      losses_(losses),
      allowance_(allowance),
      window_(*stream.file.input, stream.file.end),
      chunks_(std::ranges::upper_bound(stream.chunks, run.begin, {},
                                       [](const Chunk& each) { return each.offset + each.size; }),
              stream.chunks.end()),
      remnants_(std::ranges::lower_bound(stream.remnants, run.begin, {}, &Remnant::offset),
                std::ranges::lower_bound(stream.remnants, run.end, {}, &Remnant::offset)),
      has_cut_trace_(stream.cut_trace >= run.begin && stream.cut_trace < run.end),
      zstd_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      buffer_(std::make_unique_for_overwrite<std::byte[]>(max_record_size + unpacked_at_once)) {
    if (!zstd_)
        throw std::bad_alloc();
}

Unpacker::Piece Unpacker::next() {
    Piece piece;
    while (piece.records.empty()) {
        const uint64_t offset = chunks_.empty() ? run_.end : std::max(offset_, chunks_[0].offset);
        if (is_decoding_) {
            piece.records = decode();
        } else if (!remnants_.empty() && remnants_[0].offset < offset) {
            start_remnant(remnants_[0]);
            remnants_ = remnants_.subspan(1);
        } else if (offset < run_.end) {
            offset_ = offset;
            piece = take_record(chunks_[0]);
        } else {
            return finish();
        }
    }
    return piece;
}

Unpacker::Piece Unpacker::take_record(const Chunk& chunk) {
    const uint64_t offset = offset_, end = chunk.offset + chunk.size;
    const Bytes bytes = window_.at(offset, end - offset).first(end - offset);
    const Record record = checked_record_at(bytes, stream_.file);
    offset_ += record.length;
    if (offset_ >= end)
        chunks_ = chunks_.subspan(1);
    if (offset < run_.begin)
        return {};
    if (offset == chunk.offset && chunk.follows_gap)
        note_gap(offset);
    if (record.is_compressed()) {
        start_compressed(offset, record);
        return {};
    }
    const uint64_t length = std::min(record.length, stream_.file.end - offset);
    const size_t size = std::min<uint64_t>(length, bytes.size());
    return {bytes.first(size), length - size, offset};
}

void Unpacker::start_compressed(uint64_t offset, const Record& record) {
    ByteReader in = record.body();
    uint64_t size = in.rest().size();
    if (record.type == record_type::compressed2 && size >= 8)
        size = in.read<uint64_t>();
    const Bytes data = in.rest().first(std::min<uint64_t>(size, in.rest().size()));
    const bool is_trusted = offset < run_.trusted_end;
    if (!is_trusted && !broken_)
        broken_ = {offset, 0, "a checksum shows damage there"};
    if (broken_ && !(is_trusted && starts_a_frame(data))) {
        broken_->skipped += record.size;
        return;
    }
    report_and_restart();
    start_decoding(
        offset, data,
        {offset, record.size,
         size > data.size() ? fmt::format("its length of {} runs past its record", size) : ""});
}

// The damage that cut it has been reported, so it adds no bytes to the loss.
void Unpacker::start_remnant(const Remnant& remnant) {
    constexpr size_t longest_header = 16;
    if (broken_ || remnant.size <= longest_header || remnant.offset >= run_.trusted_end)
        return;
    const Bytes bytes = window_.at(remnant.offset, remnant.size).first(remnant.size);
    const bool has_length = record_at(bytes, stream_.file.swapped).type == record_type::compressed2;
    start_decoding(remnant.offset, bytes.subspan(has_length ? longest_header : record_header_size),
                   {remnant.offset, 0, std::string(follows_damage)});
}

// If `if_faulty` has a cause already, the stream breaks after `data` in any case.
void Unpacker::start_decoding(uint64_t offset, Bytes data, Break if_faulty) {
    if (allowance_ != nullptr)
        allowance_->earn(data.size());
    last_offset_ = offset;
    input_ = data;
    fault_ = std::move(if_faulty);
    is_decoding_ = true;
}

Bytes Unpacker::decode() {
    // A record can span two compressed ones, with plain ones between them.
    std::memmove(buffer_.get(), buffer_.get() + whole_, filled_ - whole_);
    filled_ -= std::exchange(whole_, 0);
    ZSTD_inBuffer in = {input_.data(), input_.size(), 0};
    ZSTD_outBuffer out = {buffer_.get() + filled_, unpacked_at_once, 0};
    const size_t result = ZSTD_decompressStream(zstd_.get(), &out, &in);
    input_ = input_.subspan(in.pos);
    filled_ += out.pos;
    if (allowance_ != nullptr)
        allowance_->spend(out.pos);

    std::string cause;
    if (!find_whole_records())
        cause = "it holds something other than records";
    else if (ZSTD_isError(result) != 0)
        cause = fmt::format("zstd says \"{}\"", ZSTD_getErrorName(result));
    is_decoding_ = cause.empty() && (out.pos == out.size || !input_.empty());
    if (fault_.cause.empty())
        fault_.cause = std::move(cause);
    if (!is_decoding_ && !fault_.cause.empty())
        broken_ = fault_;
    return {buffer_.get(), whole_};
}

// Sets `whole_`, and returns whether what follows can be the start of a record.
bool Unpacker::find_whole_records() {
    const bool swapped = stream_.file.swapped;
    Bytes rest(buffer_.get(), filled_);
    uint64_t side_band = 0;
    bool is_sound = true;
    while (rest.size() >= record_header_size) {
        const Record record = record_at(rest, swapped);
        is_sound = record.size >= record_header_size && record.length <= max_record_size;
        if (!is_sound || record.length > rest.size())
            break;
        const bool is_sample = record.type == PERF_RECORD_SAMPLE;
        side_band += is_sample ? 0 : record.length;
        rest = rest.subspan(is_sample ? size_of_like_records(rest, record.size) : record.length);
    }
    whole_ = filled_ - rest.size();
    if (allowance_ != nullptr)
        allowance_->spend_on_side_band(side_band);
    return is_sound;
}

Unpacker::Piece Unpacker::finish() {
    if (!broken_ && filled_ > whole_)
        broken_ = {last_offset_.value_or(0), filled_ - whole_, "it ends inside a record"};
    report_and_restart();
    if (!std::exchange(has_cut_trace_, false))
        return {};
    const uint64_t offset = stream_.cut_trace.value_or(0);
    const Record record = checked_record_at(window_.at(offset, max_record_size), stream_.file);
    return {record.bytes, stream_.file.end - offset - record.size, offset};
}

void Unpacker::note_gap(uint64_t offset) {
    if (!broken_ && last_offset_)
        broken_ = {offset, 0, std::string(follows_damage)};
}

void Unpacker::report_and_restart() {
    if (!broken_)
        return;
    if (broken_->skipped > 0 && losses_ != nullptr)
        losses_->add(Loss::damaged_bytes, broken_->skipped,
                     fmt::format("{} has unusable compressed data at offset {:#x}, as {}: {} bytes "
                                 "skipped",
                                 stream_.file.input->name(), broken_->offset, broken_->cause,
                                 broken_->skipped));
    broken_.reset();
    filled_ = whole_ = 0;
    ZSTD_DCtx_reset(zstd_.get(), ZSTD_reset_session_only);
}

}  // namespace perfx
