// SPDX-License-Identifier: GPL-2.0
// The summary that ends each zstd frame of perfx's recordings, written and read.
//
// It is a skippable frame in the same compressed record as the end of the data, so perf's decoder
// passes over it. It says where its frame starts and how much that holds, and has checksums of the
// compressed bytes. Most also have an index: the count and the times of the samples, and copies of
// the few other records. Pass 1 then has no need to unpack the frame. perfx-recordings(7) has the
// layout.
//
// A summary is never needed. If it is missing or makes no sense, the frame is read like perf's.
#pragma once

#include "perfdata/scan.h"

struct ZSTD_DCtx_s;

namespace perfx {

struct FrameIndex {
    uint32_t samples = 0;
    bool has_untimed_samples = false;
    // Of the samples, and of the kernel's other records.
    uint64_t first_sample_time = UINT64_MAX;
    uint64_t last_sample_time = 0;
    uint64_t first_other_time = UINT64_MAX;
    uint64_t last_other_time = 0;
    // By type, of the records that pass 1 only counts.
    std::map<uint32_t, uint32_t> counts;
    // All other records, end to end, and the offset of each in the unpacked frame.
    std::string copies;
    std::vector<uint32_t> offsets;
};

// Watches what the compressor writes.
class FrameSummarizer {
public:
    void set_events(const std::vector<RecordedEvent>& events) { events_ = EventSet(events); }

    // Of the frame so far, compressed or not, whichever is more.
    size_t size() const { return std::max(frame_.unpacked_size, frame_.packed_size); }

    // `records` are whole, and about to be compressed.
    void add_records(std::string_view records);
    void add_compressed(std::string_view record);
    // Something that is not compressed comes next, which leaves an open frame without a summary.
    void interrupt() { frame_.is_interrupted = frame_.packed_size > 0; }
    // Appends the summary to the frame's last compressed record, and starts the next frame.
    void end_frame(std::string& record);

    // No summary is longer.
    static constexpr size_t largest_summary = 30000;

private:
    struct Checksum {
        uint32_t size = 0;
        uint32_t crc = 0;
    };
    struct OpenFrame {
        size_t unpacked_size = 0;
        size_t packed_size = 0;
        // What size() was when the last checksum began.
        size_t checksum_start = 0;
        bool is_interrupted = false;
        bool has_index = true;
        FrameIndex index;
        std::vector<Checksum> checksums;
    };

    bool index_sample(const Record& record);
    bool index_other(const Record& record, size_t offset);
    Checksum& open_checksum();
    std::string index_bytes() const;

    EventSet events_;
    OpenFrame frame_;
};

// The frame that `record` ends, if that has a summary. Checksums are compared only if the frame
// starts at or after `earliest`, so that no byte is read for more than one summary.
std::optional<SummarizedFrame> frame_ended_by(const Record& record, uint64_t offset,
                                              const Stream& stream, uint64_t earliest);

uint32_t unpacked_size_of(const SummarizedFrame& frame, bool swapped);
// Nothing if the summary has none, or one that makes no sense.
std::optional<FrameIndex> index_of(const SummarizedFrame& frame, bool swapped);

// Unpacks whole frames, for one thread.
class FrameDecoder {
public:
    FrameDecoder();

    // Throws unless the frame between the two offsets fills `into` exactly.
    void unpack(const Stream& file, uint64_t offset, uint64_t end, std::span<std::byte> into);

private:
    std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> zstd_;
    std::vector<std::byte> packed_;
};

}  // namespace perfx
