// SPDX-License-Identifier: GPL-2.0
// The pages whose rows are samples under sort keys.
#pragma once

#include "browser/browsing.h"

namespace perfx {

BrowserPage profile_page(const SharedBrowsing& browsing, const ProfileView& view);

// The key D: the data that the samples in `view` touch.
PageAction data_action(const SharedBrowsing& browsing, ProfileView view, const std::string& whose);

// The first page of `mem top`: the hottest data, and the lines that the last interval had
// contended.
BrowserPage hot_data_page(const SharedBrowsing& browsing);

}  // namespace perfx
