// SPDX-License-Identifier: GPL-2.0
#include "perfdata/compress.h"

#include <fmt/core.h>
#include <zstd.h>

#include "perfdata/feature_writer.h"

namespace perfx {
namespace {

// Even if it does not shrink, this much fits in one record.
constexpr size_t largest_piece = 64000;
static_assert(record_header_size + ZSTD_COMPRESSBOUND(largest_piece) <= max_record_size);
static_assert(largest_piece <= most_unpacked);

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

Compressor::Compressor(int level) : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
    if (!context_)
        throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level);
}

std::string_view Compressor::pack(std::string_view records) {
    packed_.clear();
    while (!records.empty()) {
        const size_t size = size_before_trace(records);
        pack_all(records.substr(0, size));
        records.remove_prefix(size);
        const size_t trace = records.empty() ? 0 : record_at(bytes_of(records), false).length;
        packed_ += records.substr(0, trace);
        records.remove_prefix(trace);
    }
    return packed_;
}

void Compressor::pack_all(std::string_view records) {
    while (!records.empty()) {
        size_t size = whole_records_within(records, largest_piece);
        if (size == 0) {
            size = record_at(bytes_of(records), false).size - largest_piece;
            pack_piece(records.substr(0, largest_piece));
            records.remove_prefix(largest_piece);
        }
        pack_piece(records.substr(0, size));
        records.remove_prefix(size);
    }
}

void Compressor::pack_piece(std::string_view piece) {
    const size_t start = packed_.size();
    packed_.resize(start + record_header_size + ZSTD_compressBound(piece.size()));
    ZSTD_inBuffer in{piece.data(), piece.size(), 0};
    ZSTD_outBuffer out{&packed_[start], packed_.size() - start, record_header_size};
    if (const size_t left = ZSTD_compressStream2(context_.get(), &out, &in, ZSTD_e_flush))
        throw Error(fmt::format("cannot compress the records: {}",
                                ZSTD_isError(left) != 0 ? ZSTD_getErrorName(left) : "no room"),
                    "record without -z");
    const perf_event_header header{record_type::compressed, 0, static_cast<uint16_t>(out.pos)};
    std::memcpy(&packed_[start], &header, sizeof(header));
    packed_.resize(start + out.pos);
}

}  // namespace perfx
