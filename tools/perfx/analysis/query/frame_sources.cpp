// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/frame_sources.h"

#include "analysis/query/inlined_frames.h"
#include "base/key_table.h"

namespace perfx {

FrameSources::FrameSources(const std::vector<Location>& frames, const Session& session) {
    KeyNumbers numbers;
    std::vector<Location> distinct;
    places_.reserve(frames.size());
    for (const Location& frame : frames) {
        const bool has_binary = frame.binary != nullptr;
        const auto [number, is_new] = numbers[std::array<uint64_t, 2>{
            has_binary ? frame.binary->number : 0, has_binary ? frame.executing() : 0}];
        if (is_new)
            distinct.push_back(frame);
        places_.push_back(number);
    }
    of_place_ = source_frames_of(distinct, session, true);
}

}  // namespace perfx
