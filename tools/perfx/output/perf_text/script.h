// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/session/selection.h"
#include "base/sink.h"
#include "output/perf_text/sample_text.h"

namespace perfx {

struct Script {
    SampleStyle style;
    Selection selection;
    // The types of record to show among the samples.
    std::set<uint32_t> other_records;
    // Every record, with its bytes.
    bool dump = false;
};

// Returns the losses of both passes.
Losses write_script(const Session& session, const Script& script, bool show_progress,
                    const Sink& sink);

}  // namespace perfx
