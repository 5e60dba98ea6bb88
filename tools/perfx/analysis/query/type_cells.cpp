// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/type_cells.h"

#include <bit>

#include "analysis/types/access_typer.h"

namespace perfx {

void type_words(const Point& point, uint64_t* out) {
    out[0] =
        reinterpret_cast<uintptr_t>(&point.texts->type_of(point.sample, point.code, point.data));
}

const TypedAccess& typed_access_in(uint64_t word) {
    return *std::bit_cast<const TypedAccess*>(static_cast<uintptr_t>(word));
}

Cell type_cell(const Naming&, const KeyWords& words) {
    const std::string text = type_text(typed_access_in(words[0]));
    return {text, text};
}

Cell type_offset_cell(const Naming&, const KeyWords& words) {
    const std::string text = type_offset_text(typed_access_in(words[0]));
    return {text, text};
}

Cell type_line_cell(const Naming& naming, const KeyWords& words) {
    const std::string text = type_line_text(typed_access_in(words[0]),
                                            cache_line_size(naming.session.recording().features));
    return {text, text};
}

}  // namespace perfx
