// SPDX-License-Identifier: GPL-2.0
// What a report may say about the machine, and what it may not.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace perfx {

// Its name, or "none". Only x86 can tell for certain, so elsewhere it may be "unknown".
std::string hypervisor_name();

// The names of this host and this user, unless they are those that every machine has.
std::vector<std::string> private_names();

// Returns `text` with "NAME" for each of `names`, and "PATH" for each absolute path. Paths in
// /proc and /sys stay, as they are the same everywhere.
std::string anonymized(std::string_view text, const std::vector<std::string>& names);

}  // namespace perfx
