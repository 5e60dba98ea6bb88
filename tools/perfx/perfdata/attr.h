// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/bytes.h"
#include "model/attr.h"

namespace perfx {

// An attr of any size, which `bytes` may exceed. `size` stays as stored; fields beyond it are 0.
Attr read_attr(Bytes bytes, bool swapped);

// The word of flags that starts with `disabled`, which is its bit 0 here in either byte order.
uint64_t flags_of(const Attr& attr);

// A word of C bit-fields from a machine of either byte order, rearranged so that the first field
// is lowest. `widths` lists the fields; later bits are taken as one-bit fields.
uint64_t first_field_lowest(uint64_t word, bool big_endian, std::span<const int> widths);

}  // namespace perfx
