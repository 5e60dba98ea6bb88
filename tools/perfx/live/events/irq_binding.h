// SPDX-License-Identifier: GPL-2.0
// Binds an open event to interrupt sources, on a kernel that has IRQ-bound events.
#pragma once

#include "base/file.h"
#include "model/irq_sources.h"

namespace perfx {

// The selection in the kernel's terms. An event is opened on the first, and then selects them all.
std::vector<uint32_t> sources_of(const IrqSelection& selection);
// With a `max_rows` of 0, the kernel keeps no table of counts by source.
void select_sources(const Fd& event, const std::vector<uint32_t>& sources, size_t max_rows,
                    bool detail = false);

}  // namespace perfx
