// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/die_tree.h"

#include <algorithm>

namespace perfx {

const std::vector<QualifiedNames::Scope>& QualifiedNames::scopes_in(Dwarf_Die parent) {
    const auto [entry, is_new] = scopes_.try_emplace(parent.addr);
    std::vector<Scope>& scopes = entry->second;
    if (!is_new)
        return scopes;
    for_each_child(parent, [&](Dwarf_Die& die) {
        if (!scopes.empty() && scopes.back().end == nullptr)
            scopes.back().end = die.addr;
        const int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_namespace || is_record_tag(tag)) && dwarf_haschildren(&die) > 0)
            scopes.push_back({die, nullptr});
    });
    return scopes;
}

std::string QualifiedNames::of(Dwarf_Die die) {
    std::string name = dies::name_of(die);
    // A definition can lie outside the scope that has its declaration.
    die = dies::referred_by(die, DW_AT_specification).value_or(die);
    Dwarf_Die scope;
    if (name.empty() || dwarf_diecu(&die, &scope, nullptr, nullptr) == nullptr)
        return name;
    const int language = dwarf_srclang(&scope);
    if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11)
        return name;
    std::string prefix;
    for (unsigned depth = 0; depth < deepest_scope; depth++) {
        const std::vector<Scope>& inner = scopes_in(scope);
        const auto next = std::ranges::lower_bound(inner, die.addr, {},
                                                   [](const Scope& one) { return one.die.addr; });
        if (next == inner.begin() || (next[-1].end != nullptr && next[-1].end <= die.addr))
            break;
        scope = next[-1].die;
        const std::string own =
            dies::name_of(dies::referred_by(scope, DW_AT_signature).value_or(scope));
        if (!own.empty())
            prefix.append(own).append("::");
    }
    return prefix + name;
}

}  // namespace perfx
