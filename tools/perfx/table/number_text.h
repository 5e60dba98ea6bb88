// SPDX-License-Identifier: GPL-2.0
// Numbers as people read them.
#pragma once

#include "table/table.h"

namespace perfx {

// The number as perf shows it in a column of this kind, with a space before it.
std::string number_text(Column::Kind kind, const Number& number);

// The number in a few characters: 1234, 56.7k, 890M.
std::string brief_number(double value);
// The time in a few characters: 850ns, 12.3us, 4.56ms.
std::string brief_time(double nanoseconds);

}  // namespace perfx
