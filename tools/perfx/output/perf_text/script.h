// SPDX-License-Identifier: GPL-2.0
// The lines of `perf script`, and the dump of -D.
#pragma once

#include "analysis/session/timeline.h"
#include "output/perf_text/sample_text.h"

namespace perfx {

// Makes the printers for write_timeline(). They refer to `style`.
MakePrinter script_printers(const Session& session, const SampleStyle& style);

}  // namespace perfx
