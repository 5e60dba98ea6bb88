// SPDX-License-Identifier: GPL-2.0
// Lists of sort keys and fields, as the user writes them after -s and -F.
#pragma once

#include <fmt/core.h>

#include "analysis/query/sort_keys.h"
#include "base/error.h"
#include "base/text.h"

namespace perfx {

// These two append only the terms that `terms` lacks.
inline void add_terms(std::vector<Term>& terms, std::string_view words, bool in_fields) {
    for (const std::string_view word : split(words, ", {}")) {
        const Term term = term_named(word, in_fields);
        if (std::ranges::none_of(terms, [&](const Term& other) { return other.same_as(term); }))
            terms.push_back(term);
    }
}

inline void add_terms(std::vector<Term>& terms, const std::vector<Term>& more) {
    for (const Term& term : more)
        add_terms(terms, term.name, term.figure != nullptr);
}

// A list that starts with + adds to the default one.
inline bool adds_to_default(const std::optional<std::string>& list) {
    return list && trim(*list).starts_with('+');
}

inline std::string_view without_plus(const std::optional<std::string>& list) {
    return list ? trim(*list).substr(adds_to_default(list) ? 1 : 0) : "";
}

inline void set_terms(std::string_view option, const std::string& text,
                      std::optional<std::string>& list) {
    // As in perf, a later one replaces an earlier one.
    list = text;
    std::vector<Term> terms;
    add_terms(terms, without_plus(list), option == "-F");
    if (terms.empty())
        throw UsageError(fmt::format("{} is empty", option), "name sort keys, as in comm,dso,sym");
}

}  // namespace perfx
