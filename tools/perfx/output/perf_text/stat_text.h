// SPDX-License-Identifier: GPL-2.0
// What `stat` prints, in perf's three formats.
#pragma once

#include "output/views/stat_report.h"

namespace perfx {

// A row's count in the event's unit, or why there is none.
std::string format_count(const StatReport& report, const StatRow& row,
                         std::optional<int> decimals = {});

std::string with_thousands(std::string number, std::string_view separator);

// `heading`: for an interval, put the column names first.
std::string format_text(const StatReport& report, std::string_view thousands, bool heading);
std::string format_csv(const StatReport& report, std::string_view separator);
std::string format_json(const StatReport& report);

// A remark, in a form that readers of that format pass over.
std::string format_note(StatFormat::Kind kind, std::string_view note);

}  // namespace perfx
