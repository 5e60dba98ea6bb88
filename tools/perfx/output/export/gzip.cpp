// SPDX-License-Identifier: GPL-2.0
#include "output/export/gzip.h"

#include <array>
#include <new>
#define ZLIB_CONST
#include <zlib.h>

namespace perfx {

GzipWriter::GzipWriter(Sink sink) : sink_(std::move(sink)), stream_(std::make_unique<z_stream>()) {
    // Higher levels take several times as long as the analysis, to save a few percent.
    constexpr int level = 3, with_gzip_header = 16, memory_level = 8;
    if (deflateInit2(stream_.get(), level, Z_DEFLATED, MAX_WBITS + with_gzip_header, memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        throw std::bad_alloc();
}

GzipWriter::~GzipWriter() {
    deflateEnd(stream_.get());
}

void GzipWriter::write(std::string_view bytes) {
    // zlib counts in 32 bits.
    constexpr size_t piece = size_t{1} << 30;
    for (size_t at = 0; at < bytes.size(); at += piece)
        compress(bytes.substr(at, piece), Z_NO_FLUSH);
}

void GzipWriter::finish() {
    compress({}, Z_FINISH);
}

void GzipWriter::compress(std::string_view bytes, int flush) {
    stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_->avail_in = static_cast<uInt>(bytes.size());
    std::array<char, 1 << 16> out;
    do {
        stream_->next_out = reinterpret_cast<Bytef*>(out.data());
        stream_->avail_out = out.size();
        deflate(stream_.get(), flush);
        sink_({out.data(), out.size() - stream_->avail_out});
    } while (stream_->avail_out == 0);
}

}  // namespace perfx
