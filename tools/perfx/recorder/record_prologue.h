// SPDX-License-Identifier: GPL-2.0
// The kernel reports only what happens from now on. These describe what is there already.
#pragma once

#include <functional>

#include "live/host/processes.h"
#include "model/event.h"
#include "perfdata/feature_writer.h"
#include "perfdata/record_maker.h"
#include "recorder/kernel_parts.h"

namespace perfx {

// The image, the modules and the BPF programs.
std::string describe_kernel(const KernelParts& layout, const MadeOrigin& origin);

std::string describe_cgroups(const MadeOrigin& origin);

struct ProcessDescriber {
    MadeOrigin origin;
    // Also the mappings that hold no code.
    bool with_data;
    // Sees each mapping among the process's. It may give it a build id, and returns further
    // mappings to record after it.
    std::function<std::vector<MmapRecord>(MmapRecord&, const ProcessMaps&)> notice;

    // Appends its threads and mappings. False if the mappings are another user's secret.
    bool describe(int pid, std::string& records) const;
};

// The machine, the command line, and the events with their groups.
Features describe_recording(const EventList& list, std::vector<RecordedEvent> events);

// The formats of the user's tracepoints, or nothing if there are none.
std::string describe_tracepoints(const EventList& list);

}  // namespace perfx
