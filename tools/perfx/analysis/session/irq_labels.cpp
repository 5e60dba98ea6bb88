// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/irq_labels.h"

#include <linux/perf_irq.h>

#include "model/irq_sources.h"

namespace perfx {

std::optional<uint32_t> irq_of(uint32_t handler) {
    if ((handler & PERF_IRQ_IN_HANDLER) == 0)
        return std::nullopt;
    return handler & ~PERF_IRQ_IN_HANDLER;
}

const std::string* handler_of(uint32_t irq, const Features& features) {
    const auto found = features.extras.irq_names.find(irq);
    return found == features.extras.irq_names.end() || found->second.empty() ? nullptr
                                                                             : &found->second;
}

std::string irq_label(uint32_t handler, const Features& features) {
    const auto irq = irq_of(handler);
    if (!irq)
        return "N/A";
    const std::string* name = handler_of(*irq, features);
    const auto source = static_cast<int>(*irq);
    return spelling_of(source) +
           (name != nullptr && fixed_name_of(source).empty() ? ":" + *name : "");
}

}  // namespace perfx
