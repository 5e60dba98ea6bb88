// SPDX-License-Identifier: GPL-2.0
// The known-answer checks of `doctor --test`.
//
// A check runs one of perfx's own commands as a child, just as a user would, on a built-in
// workload. The workload writes down the truth: what it did, and what the kernel's other interfaces
// said meanwhile. A pure function then compares the command's JSON with that truth, and returns
// figures that each have the range in which they must lie. The ranges are meant to hold on a busy
// machine, so none depends on how fast anything ran. Everything passes through memfds, and so
// nothing is left behind even if perfx is killed.
#pragma once

#include <optional>
#include <vector>

#include "live/selftest/check.h"

namespace perfx {

enum class CheckGroup { counts, handlers, memory, iommu };

// Runs one group's checks, or all. The result has no path, and no name of the host or the user.
std::vector<Check> run_self_test(std::optional<CheckGroup> only);

}  // namespace perfx
