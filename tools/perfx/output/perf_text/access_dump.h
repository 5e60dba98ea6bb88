// SPDX-License-Identifier: GPL-2.0
// `mem report -D`: a line for each sample, in order of time.
#pragma once

#include "analysis/session/selection.h"
#include "base/sink.h"

namespace perfx {

struct AccessDump {
    Selection selection;
    std::string separator = " ";
    bool with_physical_address = false;
    bool with_page_size = false;
};

// Returns the losses of both passes.
Losses write_access_dump(const Session& session, const AccessDump& dump, const Sink& sink);

}  // namespace perfx
