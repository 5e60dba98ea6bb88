// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string_view>

namespace perfx {

// The build defines this. scripts/lib/events/tables.py describes the bytes.
std::string_view packed_vendor_tables();

}  // namespace perfx
