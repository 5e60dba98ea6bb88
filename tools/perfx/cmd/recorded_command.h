// SPDX-License-Identifier: GPL-2.0
// The command line that made a recording, as far as it is safe to send around.
#pragma once

#include "perfdata/features.h"

namespace perfx {

// Returns the recorder with its options and the name of the program that it ran. That program's
// arguments can hold passwords, so a remark stands for them.
std::string command_without_arguments(const Features& features);

}  // namespace perfx
