// SPDX-License-Identifier: GPL-2.0
// Names on a page. It has each one whole, for searching and on demand, and shorter forms to show.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace perfx {

// For each name, its forms in those of `widths` that it does not fit, which must be falling. In
// each width, different names have different forms.
std::vector<std::vector<std::string>> short_forms(std::vector<std::string> names,
                                                  std::span<const size_t> widths);

}  // namespace perfx
