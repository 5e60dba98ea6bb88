// SPDX-License-Identifier: GPL-2.0
// Which binaries the samples' addresses fall in.
#pragma once

#include "analysis/session/session.h"

namespace perfx {

struct SampledBinaries {
    // By Binary::number.
    std::vector<bool> is_sampled;
    Losses losses;
};

// By the code, the call chain and the data of each sample, and if asked, by its branches.
SampledBinaries find_sampled_binaries(const Session& session, bool with_branches);

}  // namespace perfx
