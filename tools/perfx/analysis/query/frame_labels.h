// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <memory>

#include "analysis/session/resolver.h"

namespace perfx {

// The names of frames in call graphs. Frames of one function, or of one line, share a label.
struct FrameLabels {
    // Their order is the same on every run, and breaks ties.
    std::shared_ptr<std::vector<std::string>> texts = std::make_shared<std::vector<std::string>>();
    std::vector<uint32_t> of_frame;
};

FrameLabels label_frames(const std::vector<Location>& frames, const Session& session,
                         bool with_lines);

}  // namespace perfx
