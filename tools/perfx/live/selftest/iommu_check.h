// SPDX-License-Identifier: GPL-2.0
// Checks that the rows of `iommutop` add up to each IOMMU's unfiltered total.
#pragma once

#include <string_view>

#include "live/selftest/check.h"
#include "live/selftest/test_machine.h"

namespace perfx {

std::vector<Check> check_iommus(TestMachine& machine);

// Takes the intervals of `iommutop --format json`, of a second each. The devices take turns on the
// counters, so their sum is an estimate, and the range widens with its scatter over the intervals.
// An IOMMU is left out if it is idle, or if it agrees only within a range too wide to mean much.
CheckedFigures judge_iommus(std::string_view iommutop_json);

}  // namespace perfx
