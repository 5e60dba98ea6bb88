// SPDX-License-Identifier: GPL-2.0
// The numbers of the registers that a sample can have.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace perfx {

// As perf names it. The architecture is as uname gives it.
std::string register_name(unsigned number, std::string_view architecture);

// The mask of this machine's registers that `names` lists, or with no names that of all general
// ones. `option` is for messages.
uint64_t parse_registers(std::string_view option, std::string_view names);

}  // namespace perfx
