// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/symbols.h"

namespace perfx {

// The text of a /proc/kallsyms, parsed once for the kernel and all of its modules.
class Kallsyms {
public:
    struct Part {
        // In order of address, with one name for each. The names point into the Kallsyms.
        std::vector<Symbol> symbols;
        uint64_t first_code = 0;
    };

    explicit Kallsyms(std::string text);
    Kallsyms(const Kallsyms&) = delete;
    Kallsyms& operator=(const Kallsyms&) = delete;

    // A module, named without brackets, or the kernel for "". Null if it has no symbols.
    const Part* part(std::string_view module) const;
    // Of a symbol in the kernel itself.
    std::optional<uint64_t> address_of(std::string_view name) const;

    bool empty() const { return parts_.empty(); }
    // It has symbols, and kptr_restrict has zeroed their addresses.
    bool restricted() const { return parts_.empty() && has_zeros_; }

private:
    std::string text_;
    std::map<std::string_view, Part> parts_;
    bool has_zeros_ = false;
};

}  // namespace perfx
