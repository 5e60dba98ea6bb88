// SPDX-License-Identifier: GPL-2.0
// The interrupt handler that a sample of `record -I` landed in.
#pragma once

#include "perfdata/features.h"

namespace perfx {

// Takes Sample::handler. Nothing if the sample is from no handler.
std::optional<uint32_t> irq_of(uint32_t handler);
// Null if the recording does not name it.
const std::string* handler_of(uint32_t irq, const Features& features);
// "34:nvme0q1", "34" or "N/A".
std::string irq_label(uint32_t handler, const Features& features);

}  // namespace perfx
