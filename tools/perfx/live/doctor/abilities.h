// SPDX-License-Identifier: GPL-2.0
// What this process can do on this machine, found out by trying it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace perfx {

struct Verdict {
    // `limited`: a lesser method stands in.
    enum class Status { works, limited, unavailable };

    Status status;
    // One word for programs, as the commands themselves name it. Empty if it is unavailable.
    std::string method;
    // How it works, or why it does not.
    std::string detail;
    // Empty only if it works.
    std::string next_step = {};
};

struct Ability {
    std::string_view name;
    std::string_view title;
    std::string_view commands;
    Verdict verdict;
};

std::vector<Ability> try_abilities();

}  // namespace perfx
