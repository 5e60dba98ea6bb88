// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "symbols/elf_file.h"
#include "symbols/layout.h"
#include "symbols/symbols.h"

namespace perfx {

// The functions, variables and labels in the symbol tables of `files`, in order of address, with
// one name for each address. The names point into the files.
std::vector<Symbol> read_elf_symbols(const std::vector<ElfPointer>& files, const Layout& layout);

// The value of the symbol called `name`, of whatever type.
std::optional<uint64_t> elf_symbol_address(const ElfFile& file, std::string_view name);

}  // namespace perfx
