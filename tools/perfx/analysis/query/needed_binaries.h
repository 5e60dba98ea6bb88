// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/session/session.h"

namespace perfx {

struct NeededBinaries {
    // Each has a spec.
    std::vector<const Binary*> binaries;
    Losses losses;
};

// Those whose symbols any report on the recording could ask for: of code, call chains, branches
// and data. Where perfx cannot tell, as in a hardware trace, all that could be meant.
NeededBinaries find_needed_binaries(const Session& session);

}  // namespace perfx
