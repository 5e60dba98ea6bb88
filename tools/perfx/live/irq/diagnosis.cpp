// SPDX-License-Identifier: GPL-2.0
#include "live/irq/diagnosis.h"

namespace perfx {
namespace {

bool mostly_runs_away_from(int home, const HandlerRow& row, const std::map<int, int>& nodes) {
    uint64_t away = 0;
    for (const auto& [cpu, there] : row.cpus) {
        const auto node = nodes.find(cpu);
        away += node != nodes.end() && node->second != home ? there.calls : 0;
    }
    return 2 * away > row.calls;
}

}  // namespace

std::vector<HandlerDiagnosis> diagnose_handlers(const std::vector<HandlerRow>& rows,
                                                const std::map<int, IrqDevice>& devices,
                                                const std::map<int, int>& nodes) {
    // A few stray interrupts say nothing.
    constexpr uint64_t fewest_calls = 10;
    // On a shared line each interrupt calls every handler, and one claim is enough.
    struct Line {
        uint64_t calls = 0;
        double claimed = 0;
    };
    std::map<int, Line> lines;
    for (const HandlerRow& row : rows) {
        Line& line = lines[row.source];
        line.calls = std::max(line.calls, row.calls);
        line.claimed += row.claimed_share.value_or(1) * static_cast<double>(row.calls);
    }

    std::vector<HandlerDiagnosis> diagnoses;
    diagnoses.reserve(rows.size());
    for (const HandlerRow& row : rows) {
        HandlerDiagnosis& diagnosis = diagnoses.emplace_back();
        if (!row.has_irq())
            continue;
        if (const auto device = devices.find(number_of(row.source)); device != devices.end()) {
            const std::optional<int> home = device->second.node;
            diagnosis.device = device->second;
            diagnosis.is_remote = home && mostly_runs_away_from(*home, row, nodes);
        }
        const Line& line = lines[row.source];
        diagnosis.is_unclaimed =
            line.calls >= fewest_calls && 2 * line.claimed < static_cast<double>(line.calls);
    }
    return diagnoses;
}

}  // namespace perfx
