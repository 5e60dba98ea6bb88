// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string_view>

namespace perfx {

std::string_view version();

}  // namespace perfx
