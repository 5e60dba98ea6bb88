// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <fmt/core.h>

#include "analysis/query/code_cells.h"

namespace perfx {

// Tells a function from others of its name, in any recording. `symbol` is null for bare code. The
// kernel's and a JIT's functions are at other addresses in each run, so they go by their sizes.
inline std::string code_identity(const Binary& binary, const Symbol* symbol) {
    std::string build = binary.spec && !binary.spec->file_id().empty() ? binary.spec->file_id()
                        : binary.is(ObjectSpec::Kind::file)            ? binary.long_name
                                                                       : comparable_name(binary);
    if (symbol == nullptr)
        return build;
    return fmt::format(
        "{} {:x}", build,
        binary.is(ObjectSpec::Kind::file) ? symbol->start : symbol->end - symbol->start);
}

// The same as a number, which is never 0.
inline uint64_t code_digest(const Binary& binary, const Symbol* symbol) {
    return std::hash<std::string>()(code_identity(binary, symbol)) | 1;
}

}  // namespace perfx
