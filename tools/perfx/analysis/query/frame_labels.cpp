// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/frame_labels.h"

#include "analysis/query/code_cells.h"
#include "base/sharded/slices.h"

namespace perfx {

FrameLabels label_frames(const std::vector<Location>& frames, const Session& session,
                         bool with_lines) {
    std::vector<std::string> texts(frames.size());
    parallel_in_batches(frames.size(), session.options().read.jobs,
                        [&](size_t i) { texts[i] = frame_label(frames[i], session, with_lines); });

    // The binary, the function or else the address, and the frame's number. As in perf, an inlined
    // function is the same wherever it was inlined.
    std::vector<std::tuple<uint32_t, uint64_t, uint32_t>> order;
    order.reserve(frames.size());
    for (const Location& frame : frames)
        order.emplace_back(frame.binary != nullptr ? frame.binary->number : 0,
                           frame.is_inlined          ? 0
                           : frame.symbol != nullptr ? frame.symbol->start
                                                     : frame.symbol_address,
                           order.size());
    const auto identity = [&](const auto& entry) {
        return std::tie(std::get<0>(entry), std::get<1>(entry), texts[std::get<2>(entry)]);
    };
    sort_in_buckets(std::span(order), session.options().read.jobs,
                    [&](const auto& a, const auto& b) { return identity(a) < identity(b); });

    FrameLabels labels;
    labels.of_frame.resize(frames.size());
    for (size_t i = 0; i < order.size(); i++) {
        const uint32_t frame = std::get<2>(order[i]);
        if (i == 0 || identity(order[i]) != identity(order[i - 1]))
            labels.texts->push_back(texts[frame]);
        labels.of_frame[frame] = static_cast<uint32_t>(labels.texts->size() - 1);
    }
    return labels;
}

}  // namespace perfx
