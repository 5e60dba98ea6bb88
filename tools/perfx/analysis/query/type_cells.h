// SPDX-License-Identifier: GPL-2.0
// The sort keys that go by the type that a sample accesses. Their word is a TypedAccess's address.
#pragma once

#include "analysis/query/sort_keys.h"

namespace perfx {

void type_words(const Point& point, uint64_t* out);
const TypedAccess& typed_access_in(uint64_t word);

Cell type_cell(const Naming& naming, const KeyWords& words);
Cell type_offset_cell(const Naming& naming, const KeyWords& words);
Cell type_line_cell(const Naming& naming, const KeyWords& words);

}  // namespace perfx
