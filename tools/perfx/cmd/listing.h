// SPDX-License-Identifier: GPL-2.0
// What `list` shows, as the words that a shell can complete.
#pragma once

#include <string>
#include <vector>

namespace perfx {

std::vector<std::string> listed_categories();
// What -I takes, or else -e. Whatever cannot be read is left out.
std::vector<std::string> listed_names(bool of_irqs);

}  // namespace perfx
