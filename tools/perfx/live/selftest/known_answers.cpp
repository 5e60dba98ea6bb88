// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/known_answers.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "live/selftest/count_checks.h"
#include "live/selftest/handler_checks.h"
#include "live/selftest/identity.h"
#include "live/selftest/iommu_check.h"
#include "live/selftest/memory_checks.h"
#include "live/selftest/test_machine.h"

namespace perfx {

std::vector<Check> run_self_test(std::optional<CheckGroup> only) {
    // In the order of the enum.
    constexpr std::array groups = {check_counts, check_handlers, check_memory, check_iommus};
    TestMachine machine;
    std::vector<Check> checks;
    for (size_t i = 0; i < groups.size(); i++) {
        if (!only || static_cast<size_t>(*only) == i)
            std::ranges::move(groups[i](machine), std::back_inserter(checks));
    }
    const std::vector<std::string> names = private_names();
    for (Check& check : checks)
        check.reason = anonymized(check.reason, names);
    return checks;
}

}  // namespace perfx
