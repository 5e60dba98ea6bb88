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

// The text of a /proc/kallsyms, which serves the kernel and all of its modules.
//
// Symbols are in order of address, with one name for each. The names point into the Kallsyms.
class Kallsyms {
public:
    struct Module {
        std::vector<Symbol> symbols;
        uint64_t first_code = 0;
    };

    explicit Kallsyms(std::string text);
    Kallsyms(const Kallsyms&) = delete;
    Kallsyms& operator=(const Kallsyms&) = delete;

    // Moved by `slide`. They are most of the text, so they are parsed only now and not kept.
    std::vector<Symbol> kernel_symbols(uint64_t slide) const;
    // `name` has no brackets. Null if the module has no symbols.
    const Module* module(std::string_view name) const;
    // Of a symbol in the kernel itself.
    std::optional<uint64_t> address_of(std::string_view name) const;
    // The name of a landmark that this list has elsewhere, which shows it to be another build's.
    std::optional<std::string> misplaced(const std::vector<KernelLandmark>& landmarks) const;

    std::string_view text() const { return text_; }
    bool empty() const { return !has_addresses_; }
    // It has symbols, and kptr_restrict has zeroed their addresses.
    bool restricted() const { return has_lines_ && !has_addresses_; }

private:
    std::string text_;
    std::map<std::string_view, Module> modules_;
    // The modules' regions interleave, so one module's symbol can end another's.
    std::vector<uint64_t> module_starts_;
    bool has_lines_ = false;
    bool has_addresses_ = false;
};

// A few dozen global functions, from all over the text of a /proc/kallsyms.
std::vector<KernelLandmark> landmarks_in(std::string_view kallsyms);

// The lines of a /proc/kallsyms that are about modules, after those that tell its boot.
std::string module_lines(std::string_view kallsyms);

}  // namespace perfx
