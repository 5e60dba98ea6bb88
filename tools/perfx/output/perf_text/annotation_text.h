// SPDX-License-Identifier: GPL-2.0
// A function's listing, in the layouts of `perf annotate --stdio` and `--stdio2`.
#pragma once

#include "analysis/annotate/annotation.h"

namespace perfx {

struct AnnotationStyle {
    enum class Figure { percent, samples, period };

    Figure figure = Figure::percent;
    PercentType percent_type;
    // This is --stdio2, which has arrows and labels in place of addresses.
    bool is_brief = false;
    bool with_source = true;
    bool with_bytes = false;
    // The hottest source lines come first, and mark their instructions.
    bool with_line_summary = false;
    bool full_paths = false;
    bool color = false;
};

// `label` names the annotation's events together.
std::string annotation_text(const Annotation& annotation, std::string_view label,
                            const AnnotationStyle& style);

}  // namespace perfx
