// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct ZSTD_CCtx_s;

namespace perfx {

struct RecordedEvent;
class FrameSummarizer;

// Packs records into zstd frames of about a megabyte, in PERF_RECORD_COMPRESSED records. Each of
// those can be unpacked to its last byte without the next, which perf needs and which makes a file
// whole wherever it ends. A hardware trace stays as it is between them, since perf reads that
// straight from the file.
//
// perf refuses a compressed record that unpacks to nothing, so a frame can end only together with
// a piece of data. The last frame of a recording is therefore left open, as perf's only one is.
class Compressor {
public:
    explicit Compressor(int level);
    ~Compressor();

    // With the events, a frame's summary can say when its samples were taken.
    void set_events(const std::vector<RecordedEvent>& events);

    // While this holds, new frames have the quickest level.
    void set_haste(bool is_in_haste) { is_in_haste_ = is_in_haste; }

    // `records` are whole. The result lasts until the next call.
    std::string_view pack(std::string_view records);

private:
    void set_level(int level);
    void pack_all(std::string_view records);
    void pack_piece(std::string_view piece, bool ends_frame);

    std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
    std::unique_ptr<FrameSummarizer> summarizer_;
    const int level_;
    bool is_in_haste_ = false;
    std::string packed_;
};

// `text` as one zstd frame, and back. The second gives nothing if the frame is damaged, or holds
// more than `most` bytes.
std::string pack_frame(std::string_view text);
std::optional<std::string> unpack_frame(std::string_view frame, size_t most);

// The size of as many of `records` as fit whole in `room` bytes, with their bulk data.
size_t whole_records_within(std::string_view records, size_t room);

}  // namespace perfx
