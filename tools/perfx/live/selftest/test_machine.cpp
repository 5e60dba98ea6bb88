// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/test_machine.h"

#include <algorithm>

#include "live/events/pmu.h"
#include "live/host/own_cpus.h"
#include "live/selftest/check.h"

namespace perfx {

TestMachine::TestMachine() : cpus(spare_cpus({})) {
    const Pmus pmus;
    const std::vector<const Pmu*> kinds = pmus.cores();
    for (const Pmu* pmu : kinds) {
        if (kinds.size() == 1 || !pmu->cpus)
            continue;
        if (const auto cpu = std::ranges::find_first_of(cpus, *pmu->cpus); cpu != cpus.end())
            cores.push_back({pmu->name, *cpu});
    }
    if (cores.empty())
        cores.push_back({"", calibration_cpu({})});
}

const Verdict& TestMachine::ability(std::string_view name) const {
    const auto found = std::ranges::find(abilities, name, &Ability::name);
    return abilities.at(static_cast<size_t>(found - abilities.begin())).verdict;
}

void TestMachine::require(std::string_view name) const {
    if (const Verdict& verdict = ability(name); verdict.status == Verdict::Status::unavailable)
        throw CannotCheck(verdict.detail);
}

}  // namespace perfx
