// SPDX-License-Identifier: GPL-2.0
// `c2c report` for programs.
#pragma once

#include "analysis/line_details.h"
#include "output/table.h"

namespace perfx {

// Opens the JSON object, for append_json_ending() to close.
void append_contention_json(const ContentionReport& report, bool with_source, BufferedText& out);

enum class ContentionRows { summary, lines, code };

// CSV has no room for one list inside another.
void write_contention_csv(const ContentionReport& report, ContentionRows rows, bool with_source,
                          const Sink& sink);

}  // namespace perfx
