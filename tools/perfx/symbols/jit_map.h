// SPDX-License-Identifier: GPL-2.0
// The /tmp/perf-PID.map in which a JIT compiler lists its code, as lines of "START SIZE name".
#pragma once

#include "symbols/loaded_object.h"
#include "symbols/locator.h"

namespace perfx {

// From the map that the recording holds, and from the one on disk where that can add to it.
Loaded load_jit_map(const ObjectSpec& spec, const Locator& locator);

// Nothing if no such process is running.
std::optional<ProcessIdentity> identity_of_running(int pid);

// Anybody can leave a file at a map's path, and pids are reused. Returns why the file with this
// status cannot be the process's map, in words that follow its path, or nothing if it can.
std::optional<std::string> why_not_its_map(const struct stat& map, const ProcessIdentity& process);

}  // namespace perfx
