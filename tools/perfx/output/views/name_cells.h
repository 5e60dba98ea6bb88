// SPDX-License-Identifier: GPL-2.0
// The cells that name functions and variables, which terminals and pages shorten to fit.
#pragma once

#include "table/table.h"

namespace perfx {

// Paths and a tracepoint's text are not such names: no part of those is dispensable.
bool holds_names(const Column& column);

// The cell's text, with the end that a narrow table has cut off put back from its value.
std::string whole_text(const Cell& cell);

}  // namespace perfx
