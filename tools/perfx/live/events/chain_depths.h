// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "perfdata/sample.h"

namespace perfx {

// The sums of the depths of some call chains.
struct ChainDepths {
    uint64_t chains = 0;
    uint64_t kernel_frames = 0;
    uint64_t user_frames = 0;

    // `sample` is a record of `event`.
    void add(const Record& sample, const RecordedEvent& event) {
        Sample decoded;
        if (decode_sample(sample, event, decoded) != SampleFit::exact)
            return;
        chains++;
        uint64_t* frames = &kernel_frames;
        for (size_t i = 0; i < decoded.callchain.size(); i++) {
            if (decoded.callchain[i] == PERF_CONTEXT_USER)
                frames = &user_frames;
            *frames += decoded.callchain[i] < PERF_CONTEXT_MAX ? 1 : 0;
        }
    }
};

}  // namespace perfx
