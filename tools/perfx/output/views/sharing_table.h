// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/memory/sharing.h"
#include "table/table.h"

namespace perfx {

// A row for each process on each page. One table serves all events, since one process's stores
// meet another's loads.
Table sharing_table(const Sharing& sharing, const Recording& recording);

}  // namespace perfx
