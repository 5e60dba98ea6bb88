// SPDX-License-Identifier: GPL-2.0
// Text that is made chunk by chunk in parallel, and written in order of time.
#pragma once

#include "base/line_buffer.h"
#include "base/sink.h"
#include "perfdata/recording.h"

namespace perfx {

// One chunk's text, in pieces.
class TimedText {
public:
    LineBuffer text;

    // What was added to `text` since the last call belongs to this time.
    void end_piece(uint64_t time) {
        if (text.size() > ended_)
            pieces_.push_back({time, ended_, text.size() - ended_});
        ended_ = text.size();
    }

private:
    friend class TimeMerger;

    struct Piece {
        uint64_t time;
        size_t start;
        size_t size;
    };

    std::vector<Piece> pieces_;
    size_t ended_ = 0;
    size_t written_ = 0;
    // Its chunk's place in the recording, which orders pieces with the same time.
    size_t rank_ = 0;
};

using ChunkFormatter = std::function<void(const Chunk& chunk, unsigned worker, TimedText& out)>;

// No piece may be earlier than its chunk says. Chunks are taken in order of their earliest time,
// so only those that overlap in time are in memory at once: about one for each CPU.
void write_in_time_order(const Recording& recording, const ReadOptions& options,
                         const ChunkFormatter& format, const Sink& sink);

}  // namespace perfx
