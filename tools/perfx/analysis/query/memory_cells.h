// SPDX-License-Identifier: GPL-2.0
// The sort keys that say where in the machine's memory an access went.
#pragma once

#include "analysis/query/sort_keys.h"

namespace perfx {

// These share their cell.
void physical_page_words(const Point& point, uint64_t* out);
void physical_line_words(const Point& point, uint64_t* out);
Cell physical_range_cell(const Naming& naming, const KeyWords& words);
std::optional<BareAddress> bare_physical_range(const Naming& naming, const uint64_t* words);

// These share their cell.
void memory_node_words(const Point& point, uint64_t* out);
void cpu_node_words(const Point& point, uint64_t* out);
Cell node_cell(const Naming& naming, const KeyWords& words);

void locality_words(const Point& point, uint64_t* out);
Cell locality_cell(const Naming& naming, const KeyWords& words);

Cell data_kind_cell(const Naming& naming, const KeyWords& words);

// A load, a store, an update in memory or an atomic one, with its width where that is known.
void access_kind_words(const Point& point, uint64_t* out);
Cell access_kind_cell(const Naming& naming, const KeyWords& words);
// How a timed access's address is known.
void certainty_words(const Point& point, uint64_t* out);
Cell certainty_cell(const Naming& naming, const KeyWords& words);

}  // namespace perfx
