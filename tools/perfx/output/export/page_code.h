// SPDX-License-Identifier: GPL-2.0
// The hot functions of a page, with their source and instructions.
//
// This data does not pass through the KernelMask as the rest of the page does. That would take a
// constant such as 0xff00ff00ff00ff00 for an address, and miss the addresses that the kernel's code
// has as distances or in pieces. So the kernel's instructions lose all their long numbers here.
#pragma once

#include "analysis/annotate/annotation.h"
#include "output/export/page.h"

namespace perfx {

// Each has what the one before it has.
enum class CodeDetail { instructions, lines, source };

struct CodeStyle {
    CodeDetail detail = CodeDetail::source;
    // The counts' periods are weights.
    bool by_weight = false;
    bool shows_private = false;
};

// It becomes Page::code.
Json hot_code_json(const Session& session, const CodeCounts& counts, const CodeStyle& style,
                   KernelMask& mask);

}  // namespace perfx
