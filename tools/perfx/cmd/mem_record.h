// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cmd/options.h"

namespace perfx {

// `perfx mem record`, with the options of `mem` itself in front of its own.
int mem_record(const Arguments& arguments);

}  // namespace perfx
