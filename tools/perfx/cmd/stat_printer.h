// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <ctime>
#include <set>
#include <string>
#include <string_view>
#include <sys/types.h>

#include "base/output_place.h"
#include "cmd/stat_options.h"

namespace perfx {

// Sends reports and notes where the options say, in the format that they say.
class StatPrinter {
public:
    // Checks that the output can be written, but leaves a file as it is until there is a result.
    explicit StatPrinter(const StatOptions& options);
    StatPrinter(const StatPrinter&) = delete;
    StatPrinter& operator=(const StatPrinter&) = delete;
    ~StatPrinter();

    void report(const StatReport& report);
    // What follows the counts, in the same format.
    void append(std::string_view text) { write(text); }
    // Each different note is printed once.
    void note(const std::string& text);

private:
    void write(std::string_view text);

    const StatOptions& options_;
    std::optional<OutputPlace> place_;
    Fd file_;
    int fd_;
    std::time_t start_ = std::time(nullptr);
    off_t old_size_ = 0;
    bool started_ = false;
    std::set<std::string> noted_;
    std::string held_notes_;
    size_t intervals_ = 0;
};

}  // namespace perfx
