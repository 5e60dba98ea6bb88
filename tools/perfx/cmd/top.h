// SPDX-License-Identifier: GPL-2.0
// What the top-like commands share: their options, and the loop that shows their intervals.
#pragma once

#include <chrono>

#include "base/error.h"
#include "cmd/options.h"
#include "live/counting/counters.h"
#include "screen/live_table.h"

namespace perfx {

struct TopOptions {
    enum class Format { text, csv, json, open_metrics };

    // It refers to this object.
    std::vector<Option> table();

    Arguments command;
    std::chrono::milliseconds delay{1000};
    std::optional<size_t> count;
    bool batch = false;
    Format format = Format::text;
    // It is replaced by each interval's metrics.
    std::string output;
    RowChoice choice;
};

class LiveSource : public Measurement {
public:
    // Of the `seconds` since the last interval, or since enable().
    virtual LiveTable next_table(double seconds) = 0;
    // Without rows or figures, but with all the columns.
    virtual LiveTable empty_table() = 0;
};

// `least` is in milliseconds.
std::chrono::milliseconds parse_delay(Text text, uint64_t least);

// Returns the exit status.
int run_top(const TopOptions& options, LiveSource& source);

// For a live table's notes.
std::string as_note(std::string_view what, const Error& error);

}  // namespace perfx
