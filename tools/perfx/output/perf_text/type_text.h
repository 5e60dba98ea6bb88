// SPDX-License-Identifier: GPL-2.0
// A type's fields with their samples, in the layout of `perf annotate --data-type --stdio`.
#pragma once

#include "analysis/annotate/type_profile.h"
#include "output/perf_text/annotation_text.h"

namespace perfx {

// Holes and the boundaries of cache lines are comments among the fields.
std::string type_profile_text(const TypeProfile& profile, uint64_t line_size,
                              const AnnotationStyle& style);

// The table of --type-stat, for one event.
std::string typing_counts_text(std::string_view event, std::span<const TypingCount> counts);

}  // namespace perfx
