// SPDX-License-Identifier: GPL-2.0
// Picks out of the recorder's records what the tracking of allocations must know.
#pragma once

#include "perfdata/record_maker.h"
#include "perfdata/sample.h"
#include "recorder/allocations/log_player.h"
#include "spe/decoder.h"

namespace perfx {

uint64_t time_of_counter(const CounterScale& scale, uint64_t counter);

struct RoundNews {
    struct MappedProgram {
        int pid;
        uint64_t time;
        std::string path;
    };

    std::vector<ProcessNews> news;
    std::vector<MappedProgram> mappings;
};

class NewsReader {
public:
    // Without `scale`, traces are ignored.
    NewsReader(std::vector<RecordedEvent> events, const std::optional<CounterScale>& scale);

    // `bytes` starts with the record, and has its bulk data too.
    void read(const Record& record, Bytes bytes, RoundNews& round);

private:
    void read_trace(Bytes data, RoundNews& round);

    const EventSet events_;
    const std::optional<CounterScale> scale_;
    Sample sample_;
    SpeDecoder decoder_;
    std::vector<std::byte> trace_;
};

}  // namespace perfx
