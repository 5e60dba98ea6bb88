// SPDX-License-Identifier: GPL-2.0
// The step of the refine stage that gives a clock's samples their data addresses.
//
// Most samples have a store nearby, and few of those matter. One is kept only if another CPU has
// lately been sampled at its cache line, so a program that shares nothing gets none.
#pragma once

#include "accesses/access_finder.h"
#include "recorder/refine/chain_maker.h"
#include "recorder/refine/live_processes.h"

namespace perfx {

class AccessTimer {
public:
    struct Access {
        FoundAccess found;
        // It is 0 if the event does not ask for it, or if it is not known.
        uint64_t physical = 0;
    };

    // This follows the shared mappings. A region's `to_offset` leads to a number that is the same
    // for the same byte in every process.
    LiveCode& shared_memory() { return shared_; }
    void next_round();

    // `code` has entered the sample.
    Access access_of(const Sample& sample, LiveCode& code);
    // These are of the last call.
    const std::vector<Access>& nearby_stores() const { return stores_; }

private:
    struct LineUse {
        int tid = 0;
        int cpu = -1;
        uint64_t time = 0;
    };
    // The latest sample at a line, and the latest from another CPU than that.
    struct SampledLine {
        uint64_t line = 0;
        std::array<LineUse, 2> uses = {};
    };

    std::pair<SampledLine&, uint64_t> slot_of(uint64_t address);
    Access with_physical(const FoundAccess& found, const Sample& sample);

    AccessFinder finder_{own_architecture};
    LiveProcesses processes_;
    LiveCode shared_;
    std::vector<SampledLine> lines_{size_t{1} << 14};
    std::vector<Access> stores_;
};

}  // namespace perfx
