// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "perfdata/scan.h"

namespace perfx {

// Compressed data may grow this many times, beyond a first allowance.
inline constexpr uint64_t max_expansion = 2000;
// Of records other than samples, since those are kept in memory.
inline constexpr uint64_t max_side_band_expansion = 100;

bool has_compressed_records(const Scan& scan);

// A temporary copy of the records that `scan` found, with the compressed ones unpacked. They
// are pieces of one zstd stream, which can be read neither in parallel nor after damage.
Stream decompress(const Stream& stream, const Scan& scan, Losses& losses, bool show_progress);

}  // namespace perfx
