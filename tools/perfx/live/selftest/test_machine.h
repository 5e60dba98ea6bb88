// SPDX-License-Identifier: GPL-2.0
// What all the checks need to know of the machine, and the way to run commands on it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "live/doctor/abilities.h"
#include "live/selftest/own_commands.h"

namespace perfx {

// One CPU that stands for its kind. Each kind has a PMU of its own, which may be wrong by itself.
struct CoreKind {
    // The PMU's name. Empty if the machine has only one kind.
    std::string name;
    int cpu;
};

struct TestMachine {
    TestMachine();

    // What plain `doctor` says of a feature. What it promises and then fails is a failed check.
    const Verdict& ability(std::string_view name) const;
    // Throws CannotCheck, with doctor's cause, if the feature is unavailable.
    void require(std::string_view name) const;

    const std::vector<Ability> abilities = try_abilities();
    // Those that this process may use, without the isolated ones.
    const std::set<int> cpus;
    // The kinds among those. There is at least one.
    std::vector<CoreKind> cores;
    OwnCommands commands;
};

}  // namespace perfx
