// SPDX-License-Identifier: GPL-2.0
// The symbols of what a process maps.
#pragma once

#include "symbols/loaded_object.h"
#include "symbols/locator.h"

namespace perfx {

// An executable or a library.
Loaded load_file(const ObjectSpec& spec, const Locator& locator);
Loaded load_vdso(const ObjectSpec& spec, const SymbolSources& sources, const Locator& locator);

}  // namespace perfx
