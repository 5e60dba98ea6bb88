// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string>

namespace perfx {

// What is amiss, though it is no failure, and what to do about it. The hint may be empty.
struct Advice {
    std::string message, hint;
};

}  // namespace perfx
