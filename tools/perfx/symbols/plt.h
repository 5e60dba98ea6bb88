// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <memory>
#include <vector>

#include "symbols/elf_file.h"
#include "symbols/layout.h"
#include "symbols/symbols.h"

namespace perfx {

// Appends "name@plt" for each stub through which `runtime` calls a function. `symbols` must be
// in order of address. The new names point into the result.
std::shared_ptr<const void> add_plt_symbols(const ElfFile& runtime, const Layout& layout,
                                            std::vector<Symbol>& symbols);

}  // namespace perfx
