// SPDX-License-Identifier: GPL-2.0
// SPE data in pieces that can be decoded in any order.
#pragma once

#include <optional>
#include <vector>

#include "analysis/session/spe_trace.h"
#include "spe/decoder.h"

namespace perfx {

// Cuts each trace buffer between records, and widens the recording's span of sample times.
void add_spe_chunks(Recording& recording, const std::optional<CounterClock>& clock, unsigned jobs);

// For one thread.
class SpeChunkDecoder {
public:
    SpeChunkDecoder(const Recording& recording, unsigned wanted_events)
        : recording_(recording), decoder_(wanted_events) {}

    void start(const Chunk& chunk);
    std::span<const SpeRecord> next() { return decoder_.next(); }
    // In the chunk.
    uint64_t offset_of(const SpeRecord& record) const {
        return static_cast<uint64_t>(record.start - buffer_.data());
    }
    // After the chunk's last record.
    void add_losses(Losses& losses) const;

private:
    const Recording& recording_;
    SpeDecoder decoder_;
    std::vector<std::byte> buffer_;
};

}  // namespace perfx
