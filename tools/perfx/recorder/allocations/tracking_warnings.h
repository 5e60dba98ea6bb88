// SPDX-License-Identifier: GPL-2.0
// Tells the user whose allocations are not tracked, and why.
#pragma once

#include "recorder/allocations/log_player.h"

namespace perfx {

// Returns nothing if the command will load the library, or cannot be run at all.
std::optional<Error> why_command_is_untracked(const std::string& name, const alloc_file& loader);

std::vector<Error> warnings_of(const TrackingGaps& gaps, const alloc_file& loader);

}  // namespace perfx
