// SPDX-License-Identifier: GPL-2.0
// Pass 2 of the commonest reports: those by thread, binary and symbol, with no filter or frames.
//
// For these a sample needs no key of its own. A small cache maps its thread, its events and its
// stretch of addresses to a context, which stands for all of the key but the symbol. The symbols
// of a batch are then looked up in one loop, so that their cache misses overlap, and the sums go
// under a context and a symbol. Only each distinct pair is turned into a key, at the end.
#pragma once

#include "analysis/query/counts.h"

namespace perfx {

bool suits_symbol_counts(const Session& session, const Query& query);

// Gives what count_samples() would.
Pending<SampleCounts> count_by_symbol(Pass& pass, const Query& query);

}  // namespace perfx
