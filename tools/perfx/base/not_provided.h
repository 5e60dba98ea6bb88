// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/error.h"

namespace perfx {

// The command line asks for something that only Linux's own perf does. The hint is perfx's own way,
// if it has one, and main() adds the whole command for perf.
class NotProvided : public UsageError {
public:
    using UsageError::UsageError;
};

}  // namespace perfx
