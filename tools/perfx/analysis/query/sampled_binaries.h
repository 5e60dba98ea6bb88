// SPDX-License-Identifier: GPL-2.0
// Which binaries the samples' addresses fall in.
#pragma once

#include <functional>

#include "analysis/session/session.h"

namespace perfx {

struct SampledBinaries {
    // By Binary::number: the samples that touch each, and for those that were asked for, the symbol
    // addresses.
    std::vector<uint64_t> samples;
    std::map<uint32_t, std::set<uint64_t>> addresses;
    std::set<int> processes;
    Losses losses;
    // Those of all processes together in order, if they were asked for.
    std::vector<uint64_t> runtime_addresses = {};
};

// By the code, the call chain, the data and the allocating stack of each sample, and if asked, by
// its branches.
SampledBinaries find_sampled_binaries(
    const Session& session, bool with_branches,
    const std::function<bool(const Binary&)>& wants_addresses = nullptr,
    bool with_runtime_addresses = false);

}  // namespace perfx
