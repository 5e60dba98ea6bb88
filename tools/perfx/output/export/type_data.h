// SPDX-License-Identifier: GPL-2.0
// The JSON of `annotate --data-type`, which perfx-annotate(1) describes.
#pragma once

#include "analysis/annotate/type_profile.h"
#include "table/json.h"

namespace perfx {

// The profile is of one event.
Json type_profile_json(const TypeProfile& profile, uint64_t line_size, PercentType percent_type);
Json typing_counts_json(std::string_view event, std::span<const TypingCount> counts);

}  // namespace perfx
