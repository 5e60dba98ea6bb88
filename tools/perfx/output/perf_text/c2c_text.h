// SPDX-License-Identifier: GPL-2.0
// `c2c report` for people: perf's three parts, in tables that fit a terminal.
#pragma once

#include "base/sink.h"
#include "output/views/c2c_tables.h"

namespace perfx {

// `terminal_width` is as in TextStyle.
void write_contention_text(const ContentionReport& report, const std::vector<std::string>& notes,
                           ContentionStyle style, size_t terminal_width, const Sink& sink);

}  // namespace perfx
