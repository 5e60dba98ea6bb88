// SPDX-License-Identifier: GPL-2.0
// Which thread ran on which CPU, for SPE records that have no usable context packet.
#pragma once

#include <map>
#include <vector>

#include "perfdata/recording.h"

namespace perfx {

class ContextSwitches {
public:
    // The answer for one time, which holds from `from` until `until`.
    struct Turn {
        int pid = -1;
        int tid = -1;
        uint64_t from = 0;
        uint64_t until = UINT64_MAX;
    };

    ContextSwitches() = default;
    ContextSwitches(const Recording& recording, unsigned jobs);

    Turn at(int cpu, uint64_t time) const;

private:
    struct Switch {
        uint64_t time;
        int pid;
        int tid;
    };

    // In order of time.
    std::map<int, std::vector<Switch>> by_cpu_;
};

}  // namespace perfx
