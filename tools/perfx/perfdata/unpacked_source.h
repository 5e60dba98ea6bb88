// SPDX-License-Identifier: GPL-2.0
// The bytes of a compressed stream for pass 2, unpacked when a thread asks for them.
//
// Three kinds of ranges can be read. An extent is bulk data or a deferred call chain, which is
// wanted out of turn, and lies plain in the file or was saved in pass 1. A frame has a summary, and
// the thread that asks unpacks it. A block is a chunk of a run that can only be unpacked in order.
//
// For blocks there is a cursor, which one thread at a time moves on to the block that it wants. So
// one thread unpacks while the others work on what they got. A block that the cursor passes over is
// held until its turn comes. Past a first budget such blocks are compressed again, and past a
// second those that are due last are dropped. A dropped block, like a new pass, makes the cursor
// start its run again.
//
// In order of time, blocks come early by about one round of the recorder's buffers. But a single
// record with no time can put the file's last block first, and the cursor would have to hold all
// the others. So blocks are put in lanes by how early they come. Each lane has a cursor, which
// holds only that lane's blocks.
#pragma once

#include <array>
#include <condition_variable>
#include <unordered_set>

#include "perfdata/frame_summary.h"
#include "perfdata/unpacker.h"

namespace perfx {

class UnpackedSource : public Input::Source {
public:
    explicit UnpackedSource(PackedStream packed) : packed_(std::move(packed)) {}

    const PackedStream& packed() const { return packed_; }
    size_t block_count() const { return blocks_.size(); }

    // Pass 1 calls these from one thread at a time, and then finish(). Frames and runs must come in
    // order, and extents need not. All offsets but those named for the file are unpacked ones.
    void add_frame(uint64_t offset, uint32_t size, const SummarizedFrame& frame);
    void add_run(uint64_t offset, PackedRun run, std::span<const Chunk> chunks);
    void add_extent(uint64_t offset, uint64_t size, uint64_t file_offset);
    void save_extent(uint64_t offset, Bytes bytes);
    void finish();

    // A read lies within an extent or a frame, or is a whole block.
    void read(uint64_t offset, std::span<std::byte> into) const override;
    // Returns false if no frame has the bytes. It is safe while extents are being added.
    bool read_frame(uint64_t offset, std::span<std::byte> into) const;

    // Says in which order the chunks will be read, by their offsets. None means the file's order.
    // `budget` is the bytes of blocks that may be held as they are. No thread may be reading.
    void expect(std::span<const uint64_t> offsets, size_t budget);

private:
    struct Extent {
        uint64_t offset;
        uint64_t size;
        uint64_t file_offset;
        // Null if it is in the file.
        const std::string* saved;
    };
    struct Frame {
        uint64_t offset;
        uint64_t size;
        uint64_t file_offset;
        uint64_t file_end;
    };
    struct Run {
        uint64_t offset;
        PackedRun packed;
        size_t first_block;
    };
    struct Block {
        uint64_t offset;
        uint32_t size;
        uint32_t run;
        // Its place in the expected order.
        size_t turn = 0;
        size_t lane = 0;
    };
    struct HeldBlock {
        std::string bytes;
        bool is_compressed;
    };
    struct Cursor {
        bool is_busy = false;
        size_t next_block = 0;
        // It lets go of its memory after this block, which is its lane's last.
        size_t last_block = 0;
        std::optional<Unpacker> unpacker;
        uint32_t run = 0;
        // What has been unpacked and not used, and where that starts.
        Unpacker::Piece rest;
        uint64_t offset = 0;
    };

    void read_block(size_t number, std::span<std::byte> into) const;
    void move_to(Cursor& cursor, size_t number, std::span<std::byte> into) const;
    void hold(Cursor& cursor, size_t number) const;
    void unpack(Cursor& cursor, const Block& block, std::span<std::byte> into) const;

    const PackedStream packed_;
    std::vector<Extent> extents_;
    // Call chains repeat, so each distinct one is saved once.
    std::unordered_set<std::string> saved_;
    std::vector<Frame> frames_;
    std::vector<Run> runs_;
    std::vector<Block> blocks_;
    size_t budget_ = 0;

    // It guards all that follows, but for the inside of a busy cursor.
    mutable std::mutex mutex_;
    mutable std::condition_variable moved_;
    mutable std::vector<FrameDecoder> spare_decoders_;
    mutable std::array<Cursor, 4> cursors_;
    // Whether each block has been read in this pass.
    mutable std::vector<bool> is_read_;
    // By turn.
    mutable std::map<size_t, HeldBlock> held_;
    mutable size_t held_bytes_ = 0;
    // Of the compressed blocks that have had their turn since the heap was last trimmed.
    mutable size_t freed_bytes_ = 0;
};

}  // namespace perfx
