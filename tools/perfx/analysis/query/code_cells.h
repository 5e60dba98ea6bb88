// SPDX-License-Identifier: GPL-2.0
// The sort keys that name an address: how each becomes words, and the words a cell.
#pragma once

#include "analysis/query/sort_keys.h"

namespace perfx {

Cell plain_address_cell(uint64_t address);

// The short name that the binary has in every run.
std::string comparable_name(const Binary& binary);

// These share their cell.
void binary_words(const Location& location, uint64_t* out);
void data_object_words(const Point& point, uint64_t* out);
Cell binary_cell(const Naming& naming, const KeyWords& words);

void symbol_words(const Point& point, uint64_t* out);
Cell symbol_cell(const Naming& naming, const KeyWords& words);

// These share their words.
void instruction_words(const Point& point, uint64_t* out);
Cell symbol_offset_cell(const Naming& naming, const KeyWords& words);

// So do these.
void source_place_words(const Point& point, uint64_t* out);
Cell source_line_cell(const Naming& naming, const KeyWords& words);
Cell source_file_cell(const Naming& naming, const KeyWords& words);

// These share their cell.
void data_words(const Point& point, uint64_t* out);
void cache_line_words(const Point& point, uint64_t* out);
Cell data_cell(const Naming& naming, const KeyWords& words);
std::optional<BareAddress> bare_data(const Naming& naming, const uint64_t* words);

// The variable as a whole, or else the data object.
void variable_words(const Point& point, uint64_t* out);
Cell variable_cell(const Naming& naming, const KeyWords& words);

void physical_address_words(const Point& point, uint64_t* out);
Cell physical_address_cell(const Naming& naming, const KeyWords& words);
std::optional<BareAddress> bare_physical_address(const Naming& naming, const uint64_t* words);

// What follows the name of an inlined function, as in perf.
inline constexpr std::string_view inlined_suffix = " (inlined)";

// The name of code in a call graph.
std::string frame_label(const Location& frame, const Session& session, bool with_source_line);

}  // namespace perfx
