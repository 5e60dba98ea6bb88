// SPDX-License-Identifier: GPL-2.0
// Ways through the tree of DIEs, which libdw can walk only downward.
#pragma once

#include <dwarf.h>
#include <unordered_map>

#include "symbols/type_layout.h"

namespace perfx {

// This bounds every recursion over DIEs, which damage could make endless.
inline constexpr unsigned deepest_scope = 128;

template <typename Visit>
void for_each_child(Dwarf_Die parent, const Visit& visit) {
    Dwarf_Die die;
    const void* last = parent.addr;
    for (int end = dwarf_child(&parent, &die); end == 0 && die.addr > last;
         end = dwarf_siblingof(&die, &die)) {
        last = die.addr;
        visit(die);
    }
}

// Names with their namespaces and classes.
class QualifiedNames {
public:
    // What is local to a function has only its own name.
    std::string of(Dwarf_Die die);

private:
    // The namespaces and records that are directly in a scope, in the order in which they lie.
    struct Scope {
        Dwarf_Die die;
        // Where the next DIE of its parent starts, or null if it is the last.
        const void* end;
    };

    const std::vector<Scope>& scopes_in(Dwarf_Die parent);

    std::unordered_map<const void*, std::vector<Scope>> scopes_;
};

}  // namespace perfx
