// SPDX-License-Identifier: GPL-2.0
// Results for other programs: CSV, JSON, OpenMetrics, pprof profiles and the web page. This header
// has the CSV and JSON of the commands that read a recording.
#pragma once

#include "base/sink.h"
#include "output/views/document.h"

namespace perfx {

// Writes one heading for all tables, with the event in the first column.
void write_csv(const Document& document, std::string_view separator, unsigned jobs,
               const Sink& sink);
void write_json(const Document& document, unsigned jobs, const Sink& sink);

// The parts of write_json(), for a command whose JSON is more than tables. `json` writes to `out`,
// and that to `sink`.
void write_json_table(const Table& table, JsonWriter& json, BufferedText& out, unsigned jobs,
                      const Sink& sink);
// Ends the open object with all of the document but its tables, and flushes.
void write_json_ending(const Document& document, JsonWriter& json, BufferedText& out);

}  // namespace perfx
