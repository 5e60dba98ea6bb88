// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string>
#include <string_view>

namespace perfx {

// The capabilities that one has in any other user namespace do not count for perf events.
bool is_in_first_user_namespace();

// For a hint: "run as root", in words that also help someone who is root already, in a container.
std::string as_root(std::string_view verb = "run");

}  // namespace perfx
