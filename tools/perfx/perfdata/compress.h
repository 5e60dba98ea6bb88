// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct ZSTD_CCtx_s;

namespace perfx {

// One zstd stream, in PERF_RECORD_COMPRESSED records. Each can be unpacked to its last byte
// without the next, which perf needs and which makes a file whole wherever it ends. A hardware
// trace stays as it is between them, since perf reads that straight from the file.
class Compressor {
public:
    explicit Compressor(int level);

    // `records` are whole. The result lasts until the next call.
    std::string_view pack(std::string_view records);

private:
    void pack_all(std::string_view records);
    void pack_piece(std::string_view piece);

    std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
    std::string packed_;
};

// `text` as one zstd frame, and back. The second gives nothing if the frame is damaged, or holds
// more than `most` bytes.
std::string pack_frame(std::string_view text);
std::optional<std::string> unpack_frame(std::string_view frame, size_t most);

// The size of as many of `records` as fit whole in `room` bytes, with their bulk data.
size_t whole_records_within(std::string_view records, size_t room);

}  // namespace perfx
