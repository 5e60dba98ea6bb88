// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "perfdata/recording.h"

namespace perfx {

// The recorded name, or else one that is made from the attr alone.
std::string label_of(const RecordedEvent& event, const Features& features);

}  // namespace perfx
