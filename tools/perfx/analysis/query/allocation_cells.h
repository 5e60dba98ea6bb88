// SPDX-License-Identifier: GPL-2.0
// The sort keys about allocations, and the names of allocating stacks.
#pragma once

#include "analysis/query/sort_keys.h"

namespace perfx {

struct AllocationSpan;

// An allocating stack's frames as locations, innermost first and without inlined calls.
std::vector<Location> locations_of_allocating_stack(const Session& session, uint32_t stack);

// What a sample's span is called by: the number of its stack, or one of these.
enum AllocationWord : uint64_t {
    no_allocation = uint64_t{1} << 32,
    uncertain_allocation,
    untracked_allocation,
};
// `span` is from AllocationIndex::find(), and may be null.
uint64_t allocation_word(const AllocationSpan* span);
// Returns a name such as "make_list memory.c:28", or "[no allocation]". It reads debug information,
// so call it once for each word.
std::string allocation_site_name(const Session& session, uint64_t word);
std::string allocating_function_name(const Session& session, uint64_t word);
// Returns all the frames, innermost first and with inlined calls.
std::vector<std::string> allocation_stack_names(const Session& session, uint64_t word);
std::string allocation_stack_text(const std::vector<std::string>& names);

void allocation_words(const Point& point, uint64_t* out);
void allocation_size_words(const Point& point, uint64_t* out);
void allocation_offset_words(const Point& point, uint64_t* out);
Cell allocation_site_cell(const Naming& naming, const KeyWords& words);
Cell allocation_function_cell(const Naming& naming, const KeyWords& words);
Cell allocation_stack_cell(const Naming& naming, const KeyWords& words);
Cell allocation_number_cell(const Naming& naming, const KeyWords& words);

// These are the key `variable`, with an allocation's site in the place of "[heap]".
void variable_or_allocation_words(const Point& point, uint64_t* out);
Cell variable_or_allocation_cell(const Naming& naming, const KeyWords& words);

}  // namespace perfx
