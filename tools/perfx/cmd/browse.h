// SPDX-License-Identifier: GPL-2.0
// Opens the browser on recordings.
#pragma once

#include "cmd/report_options.h"

namespace perfx {

Sessions open_all(const Reading& reading);

// The pages' queries are those of `options`. `sessions` may be empty, for the caller to set.
std::shared_ptr<Browsing> browsing_of(const std::string& command, const ReportOptions& options,
                                      const Sessions& sessions);

// Returns when the user has left.
void browse(MakePage first);

}  // namespace perfx
