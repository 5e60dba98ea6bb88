// SPDX-License-Identifier: GPL-2.0
// The pages of contended cache lines. They are of the first recording alone.
#pragma once

#include "browser/browsing.h"

namespace perfx {

// It always has one table.
BrowserPage contention_page(const SharedBrowsing& browsing);

}  // namespace perfx
