// SPDX-License-Identifier: GPL-2.0
#include "live/iommu/mask_trial.h"

#include <algorithm>
#include <thread>

#include "live/events/perf_fd.h"

namespace perfx {
namespace {

bool has_counted(const std::vector<Fd>& events) {
    return std::ranges::any_of(events, [](const Fd& event) {
        const std::vector<uint64_t> values = read_group(event, 1).values;
        return !values.empty() && values[0] > 0;
    });
}

}  // namespace

std::optional<MaskMeaning> try_mask(const std::vector<Pmu>& pmus,
                                    std::chrono::milliseconds timeout) {
    const uint16_t nobody = unused_requester();
    // They are no group, so that one free counter is enough.
    std::vector<Fd> if_compares, if_ignores;
    for (const Pmu& pmu : pmus) {
        Event event = iommu_events(pmu, {"mem_trans_total"}).at(0);
        for (const MaskMeaning meaning : {MaskMeaning::compares, MaskMeaning::ignores}) {
            match_requester(pmu, nobody, meaning, event.attr);
            auto& events = meaning == MaskMeaning::compares ? if_compares : if_ignores;
            perf_control(events.emplace_back(open_iommu_event(pmu, event)), PERF_EVENT_IOC_ENABLE);
        }
    }

    const auto end = std::chrono::steady_clock::now() + timeout;
    while (!has_counted(if_compares) && !has_counted(if_ignores)) {
        if (pmus.empty() || std::chrono::steady_clock::now() >= end)
            return std::nullopt;
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    // A count disproves the meaning that its mask was chosen for.
    if (!has_counted(if_compares))
        return MaskMeaning::compares;
    return has_counted(if_ignores) ? MaskMeaning::no_effect : MaskMeaning::ignores;
}

}  // namespace perfx
