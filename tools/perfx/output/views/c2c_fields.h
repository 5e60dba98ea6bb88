// SPDX-License-Identifier: GPL-2.0
// What the text and the data of `c2c report` share.
#pragma once

#include "analysis/c2c/line_details.h"
#include "table/table.h"

namespace perfx {

struct SummaryCount {
    // In CSV and JSON, and in text.
    std::string_view name;
    std::string_view label;
    uint64_t value;
    // Text leaves the others out while they are 0.
    bool is_basic;
    // What people see, if that is not the number.
    std::string text = {};
};

std::vector<SummaryCount> summary_of(const ContentionReport& report);

// What the lines are ranked by, in words.
std::string_view ranking_of(const ContentionReport& report);

// Each is empty if it is unknown.
struct CodeName {
    struct Frame {
        std::string function, line;
        // It is of the language's standard library, or the like.
        bool is_of_library = false;
    };

    const Symbol* function = nullptr;
    std::string symbol;
    // In the symbol, or with none in the binary.
    uint64_t offset = 0;
    std::string binary;
    std::string source;
    // If the code was inlined: the name and the line of each function that it is in, from the
    // innermost to the symbol.
    std::vector<Frame> frames;
};

class CodeNames {
public:
    CodeNames(const ContentionReport& report, bool with_source)
        : session_(report.session),
          with_source_(with_source),
          is_after_access_(report.has_ips_after_accesses()) {}

    const CodeName& of(const LineAccess& access);

private:
    const Session& session_;
    const bool with_source_, is_after_access_;
    std::map<std::pair<const Binary*, uint64_t>, CodeName> names_;
};

}  // namespace perfx
