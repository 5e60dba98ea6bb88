// SPDX-License-Identifier: GPL-2.0
#include "perfdata/compress.h"

#include <fmt/core.h>
#include <zstd.h>

#include "perfdata/feature_writer.h"
#include "perfdata/frame_summary.h"

namespace perfx {
namespace {

// Even if it does not shrink, this much fits in one record.
constexpr size_t largest_piece = 64000;
static_assert(record_header_size + ZSTD_COMPRESSBOUND(largest_piece) <= max_record_size);
static_assert(largest_piece <= most_unpacked);
// A frame's last piece shares its record with the summary. perf's decoder needs a second call for
// that, before which it takes the first call's output off its room twice.
constexpr size_t largest_last_piece = 32000;
static_assert(2 * largest_last_piece <= most_unpacked);
static_assert(record_header_size + ZSTD_COMPRESSBOUND(largest_last_piece) +
                  FrameSummarizer::largest_summary <=
              max_record_size);

// A larger frame would compress hardly better, and would not fit in a core's cache.
constexpr int frame_size_log = 20;
constexpr size_t frame_size = size_t{1} << frame_size_log;

// Of the records before the first piece of a trace.
size_t size_before_trace(std::string_view records) {
    size_t size = 0;
    while (size < records.size()) {
        const Record record = record_at(bytes_of(records.substr(size)), false);
        if (record.type == record_type::auxtrace)
            break;
        size += record.size;
    }
    return size;
}

}  // namespace

std::string pack_frame(std::string_view text) {
    std::string frame(ZSTD_compressBound(text.size()), '\0');
    const size_t size = ZSTD_compress(frame.data(), frame.size(), text.data(), text.size(), 1);
    frame.resize(ZSTD_isError(size) != 0 ? 0 : size);
    return frame;
}

std::optional<std::string> unpack_frame(std::string_view frame, size_t most) {
    const unsigned long long size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    if (size > most)
        return std::nullopt;
    std::string text(size, '\0');
    if (ZSTD_decompress(text.data(), text.size(), frame.data(), frame.size()) != size)
        return std::nullopt;
    return text;
}

size_t whole_records_within(std::string_view records, size_t room) {
    if (records.size() <= room)
        return records.size();
    for (size_t size = 0;;) {
        const size_t next = size + record_at(bytes_of(records.substr(size)), false).length;
        if (next > room)
            return size;
        size = next;
    }
}

Compressor::Compressor(int level)
    : context_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      summarizer_(std::make_unique<FrameSummarizer>()),
      level_(level) {
    if (!context_)
        throw std::bad_alloc();
    set_level(level);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, frame_size_log);
}

Compressor::~Compressor() = default;

// zstd takes a level only between frames. Its level -1 is its level 1 without Huffman codes for
// literals. Samples come out up to 3% larger, and are packed and unpacked about a fifth faster.
void Compressor::set_level(int level) {
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level == 1 ? -1 : level);
}

void Compressor::set_events(const std::vector<RecordedEvent>& events) {
    summarizer_->set_events(events);
}

std::string_view Compressor::pack(std::string_view records) {
    packed_.clear();
    while (!records.empty()) {
        const size_t size = size_before_trace(records);
        pack_all(records.substr(0, size));
        records.remove_prefix(size);
        const size_t trace = records.empty() ? 0 : record_at(bytes_of(records), false).length;
        if (trace > 0)
            summarizer_->interrupt();
        packed_ += records.substr(0, trace);
        records.remove_prefix(trace);
    }
    return packed_;
}

void Compressor::pack_all(std::string_view records) {
    while (!records.empty()) {
        const bool ends_frame =
            summarizer_->size() + largest_piece + largest_last_piece > frame_size;
        const size_t room = ends_frame ? largest_last_piece : largest_piece;
        const size_t size = std::max<size_t>(whole_records_within(records, room),
                                             record_at(bytes_of(records), false).size);
        summarizer_->add_records(records.substr(0, size));
        // Only a record that is too long for one piece is split.
        const size_t excess = size - std::min(size, room);
        if (excess > 0)
            pack_piece(records.substr(0, excess), false);
        pack_piece(records.substr(excess, size - excess), ends_frame);
        records.remove_prefix(size);
    }
}

void Compressor::pack_piece(std::string_view piece, bool ends_frame) {
    const size_t start = packed_.size();
    packed_.resize(start + record_header_size + ZSTD_compressBound(piece.size()));
    ZSTD_inBuffer in{piece.data(), piece.size(), 0};
    ZSTD_outBuffer out{&packed_[start], packed_.size() - start, record_header_size};
    if (const size_t left =
            ZSTD_compressStream2(context_.get(), &out, &in, ends_frame ? ZSTD_e_end : ZSTD_e_flush))
        throw Error(fmt::format("cannot compress the records: {}",
                                ZSTD_isError(left) != 0 ? ZSTD_getErrorName(left) : "no room"),
                    "record without -z");
    const perf_event_header header{record_type::compressed, 0, static_cast<uint16_t>(out.pos)};
    std::memcpy(&packed_[start], &header, sizeof(header));
    packed_.resize(start + out.pos);
    if (ends_frame) {
        std::string record = packed_.substr(start);
        summarizer_->end_frame(record);
        packed_.replace(start, out.pos, record);
        set_level(is_in_haste_ ? 1 : level_);
    } else {
        summarizer_->add_compressed(std::string_view(packed_).substr(start));
    }
}

}  // namespace perfx
