// SPDX-License-Identifier: GPL-2.0
// Unpacks compressed records from front to back, in constant memory, and steps over damage.
#pragma once

#include "perfdata/scan.h"

struct ZSTD_DCtx_s;

namespace perfx {

// The limits on how far one stream's compressed data may grow.
class Allowance {
public:
    explicit Allowance(std::string name) : name_(std::move(name)) {}

    void earn(uint64_t compressed_bytes);
    // These two throw past the limit. Records other than samples count under both.
    void spend(uint64_t size) { spend(left_, size); }
    void spend_on_side_band(uint64_t size) { spend(left_for_side_band_, size); }

private:
    static constexpr uint64_t first_allowance = uint64_t{16} << 20;

    void spend(uint64_t& left, uint64_t size) const;

    std::string name_;
    uint64_t left_ = first_allowance;
    uint64_t left_for_side_band_ = first_allowance;
};

// A stream as it is stored, and where scan() found its records.
struct PackedStream {
    Stream file;
    std::vector<Chunk> chunks;
    std::vector<Remnant> remnants;
    std::optional<uint64_t> cut_trace;
};

// The records that start between two offsets of a PackedStream. They depend on none before them.
struct PackedRun {
    uint64_t begin;
    uint64_t end;
    // Compressed records from here on are known to be damaged.
    uint64_t trusted_end;
};

class Unpacker {
public:
    // Whole records. A record that was not compressed is a piece of its own.
    struct Piece {
        Bytes records;
        // The size of bulk data that follows them, and is left in the file.
        uint64_t unread = 0;
        // Where a record that was not compressed is.
        std::optional<uint64_t> file_offset;
    };

    // The same run always gives the same pieces, so only the first reader needs the last two.
    Unpacker(const PackedStream& stream, PackedRun run, Losses* losses = nullptr,
             Allowance* allowance = nullptr);

    // It lasts until the next call, and has no records at the end of the run.
    Piece next();
    // How far it has read the file.
    uint64_t offset() const { return offset_; }

private:
    struct Break {
        uint64_t offset;
        uint64_t skipped;
        std::string cause;
    };

    Piece take_record(const Chunk& chunk);
    void start_compressed(uint64_t offset, const Record& record);
    void start_remnant(const Remnant& remnant);
    void start_decoding(uint64_t offset, Bytes data, Break if_faulty);
    Bytes decode();
    bool find_whole_records();
    Piece finish();
    void note_gap(uint64_t offset);
    void report_and_restart();

    const PackedStream& stream_;
    const PackedRun run_;
    Losses* const losses_;
    Allowance* const allowance_;
    Window window_;
    // What has yet to be read. `offset_` is in the first of these chunks, or before it.
    std::span<const Chunk> chunks_;
    std::span<const Remnant> remnants_;
    uint64_t offset_ = 0;
    bool has_cut_trace_;

    std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> zstd_;
    // What is left of the current compressed record, and what to report if it proves damaged.
    bool is_decoding_ = false;
    Bytes input_;
    Break fault_{};
    // It has `whole_` bytes that were handed out, and then the start of a record up to `filled_`.
    std::unique_ptr<std::byte[]> buffer_;
    size_t whole_ = 0;
    size_t filled_ = 0;
    std::optional<uint64_t> last_offset_;
    std::optional<Break> broken_;
};

}  // namespace perfx
