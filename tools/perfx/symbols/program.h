// SPDX-License-Identifier: GPL-2.0
// The symbols of what a process maps.
#pragma once

#include "symbols/loaded_object.h"
#include "symbols/locator.h"

namespace perfx {

// An executable or a library.
Loaded load_file(const ObjectSpec& spec, const Locator& locator);
Loaded load_vdso(const ObjectSpec& spec, const SymbolSources& sources, const Locator& locator);

// The file that has what `runtime` lacks of symbols and lines, or null. See Locator::debug_file().
ElfPointer separate_debug_file(const ElfFile& runtime, const std::string& path,
                               const Locator& locator, const BuildId& content_id = {});
// `debug` may be null.
Loaded read_program(const ElfPointer& runtime, const ElfPointer& debug, const Locator& locator);

}  // namespace perfx
