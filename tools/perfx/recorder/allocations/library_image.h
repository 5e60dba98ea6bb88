// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string_view>

namespace perfx {

// The shared library that is compiled from preload/. preload.cmake makes the definition.
std::string_view allocation_library();

}  // namespace perfx
