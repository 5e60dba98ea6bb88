// SPDX-License-Identifier: GPL-2.0
// `c2c report` for programs.
#pragma once

#include "analysis/c2c/line_details.h"
#include "base/sink.h"
#include "table/json.h"

namespace perfx {

// Opens the document's object, for write_json_ending() to close. `json` writes to `out`.
void write_contention_json(const ContentionReport& report, bool with_source, JsonWriter& json,
                           BufferedText& out);

// CSV has no room for one list inside another, so it has the rows of one level.
enum class ContentionLevel { summary, lines, code };

void write_contention_csv(const ContentionReport& report, ContentionLevel level, bool with_source,
                          const Sink& sink);

}  // namespace perfx
