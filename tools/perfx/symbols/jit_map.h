// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "symbols/loaded_object.h"
#include "symbols/locator.h"

namespace perfx {

// The /tmp/perf-PID.map in which a JIT compiler lists its code, as lines of "START SIZE name".
Loaded load_jit_map(const ObjectSpec& spec, const Locator& locator);

}  // namespace perfx
