// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string>

namespace perfx {

// What to read without -i: "-" if a recording comes through a pipe on stdin, and else "perf.data".
// It takes nothing from the pipe, which may be feeding a shell's loop.
std::string default_input();

}  // namespace perfx
