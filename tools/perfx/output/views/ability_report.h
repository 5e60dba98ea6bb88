// SPDX-License-Identifier: GPL-2.0
// What `doctor` prints.
#pragma once

#include <sys/utsname.h>

#include "live/doctor/abilities.h"
#include "live/selftest/check.h"

namespace perfx {

std::string abilities_as_text(std::string_view version, const utsname& system,
                              const std::vector<Ability>& abilities);
std::string abilities_as_json(std::string_view version, const utsname& system,
                              const std::vector<Ability>& abilities);

// The head of the report of `doctor --test`. Nothing in it tells whose machine it is.
struct TestedSystem {
    std::string_view version;
    utsname system;
    std::string cpu;
    std::string hypervisor;
    bool is_root;
};

std::string checks_as_text(const TestedSystem& tested, const std::vector<Check>& checks);
std::string checks_as_json(const TestedSystem& tested, const std::vector<Check>& checks);

}  // namespace perfx
