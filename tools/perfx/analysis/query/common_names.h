// SPDX-License-Identifier: GPL-2.0
// The names that two recordings can both give, so that a function does not seem to vanish because
// one of them lacks its binary's symbols.
//
// A pass over each recording lists the addresses that the query will name, and tallies how many
// samples in each binary have a name. If one recording names far less of a binary than the other,
// both keep only the names that the poorer one has, and the rest of the binary becomes one row.
// Code with no name is otherwise matched by its offset, which means nothing in another build. So if
// the build ids differ, that code becomes one row too.
#pragma once

#include <unordered_set>

#include "analysis/query/common_view.h"
#include "analysis/session/cache_lines.h"

namespace perfx {

// A symbol address that stands for all of a binary that is not compared by name. It has no symbol,
// and it is the start of a cache line.
inline constexpr uint64_t rest_of_binary = ~(largest_line_size - 1);

// One recording's side of that.
struct CommonNames {
    // Returns the location as it is, or else its binary with the address `rest_of_binary`.
    Location fold(Location location) const;
    Location fold_data(const Location& data) const;

    const Session* session = nullptr;
    // By the binary's number.
    std::vector<bool> folds_code, folds_data;
    // The symbols in those binaries that keep their rows.
    std::unordered_set<const Symbol*> kept;
    // The binaries whose code the other recording may have sampled with no mapping.
    std::unordered_set<const Binary*> unknown_binaries;
    // One recording cannot tell the kernel from its modules, so all of that is one binary.
    bool merges_kernel = false;
};

// What a query names.
struct NamesNeeded {
    bool binaries = false, code = false, source_lines = false, callers = false, data = false;
};

// Adds what is folded to the view's list. A result is null if it would fold nothing.
Both<std::shared_ptr<const CommonNames>> find_common_names(CommonView& view,
                                                           const NamesNeeded& needed);

}  // namespace perfx
