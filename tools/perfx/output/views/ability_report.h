// SPDX-License-Identifier: GPL-2.0
// What `doctor` prints.
#pragma once

#include <sys/utsname.h>

#include "live/doctor/abilities.h"

namespace perfx {

std::string abilities_as_text(std::string_view version, const utsname& system,
                              const std::vector<Ability>& abilities);
std::string abilities_as_json(std::string_view version, const utsname& system,
                              const std::vector<Ability>& abilities);

}  // namespace perfx
