// SPDX-License-Identifier: GPL-2.0
// The source lines and inlined calls of many frames. Each process has a binary at an address of its
// own, so there can be far more frames than places in binaries. Each place is looked up once.
#pragma once

#include "analysis/session/resolver.h"

namespace perfx {

class FrameSources {
public:
    FrameSources(const std::vector<Location>& frames, const Session& session);

    size_t place_count() const { return of_place_.size(); }
    // These two take an index into the frames.
    uint32_t place_of(size_t frame) const { return places_[frame]; }
    // As from Session::frames_at(), or empty if the frame has no binary.
    const std::vector<SourceFrame>& operator[](size_t frame) const {
        return of_place_[places_[frame]];
    }

private:
    std::vector<uint32_t> places_;
    std::vector<std::vector<SourceFrame>> of_place_;
};

}  // namespace perfx
