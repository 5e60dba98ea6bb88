// SPDX-License-Identifier: GPL-2.0
// What a comparison comes to as a whole: what to tell the user, and whether --fail-above fails.
#pragma once

#include "live/stat/call_changes.h"

namespace perfx {

// Remarks on rows that were left out, on methods that differ, and on rises that noise may hide.
std::vector<std::string> remarks_on(const CallChanges& changes);

// Says why the run fails its limit. There is nothing if it passes, or has no limit.
std::optional<std::string> gate_failure(const CallChanges& changes);

}  // namespace perfx
