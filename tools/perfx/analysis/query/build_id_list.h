// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/session/session.h"

namespace perfx {

struct BuildIdList {
    // By path. An id is empty if it was not recorded.
    std::set<std::pair<std::string, BuildId>> entries;
    Losses losses;
};

// Those in the header, and those in the mappings. With `only_sampled`, the binaries that a
// sample or a call chain fell in, whether or not they have one.
BuildIdList list_build_ids(const Session& session, bool only_sampled);

}  // namespace perfx
