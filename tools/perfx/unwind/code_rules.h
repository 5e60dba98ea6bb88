// SPDX-License-Identifier: GPL-2.0
// Rules that come from the machine code itself, where call frame information is missing or wrong.
#pragma once

#include "symbols/elf_file.h"
#include "unwind/frame_rule.h"

namespace perfx {

// For the trampoline that a signal handler returns to, from the kernel's layout of a signal frame.
FrameRule signal_frame_rule(Architecture architecture);

// For a stub in the PLT, which lld, mold and every arm64 linker leave without tables. Nothing if
// the file offset is in no PLT.
std::optional<FrameRule> plt_rule(const ElfFile& file, Architecture architecture, uint64_t offset);

// Before version 15, Clang's arm64 tables describe a prologue only once it is over, and an epilogue
// not at all. This gives the rule at a file offset that is in one of those, where the table has
// `listed`. Elsewhere it gives nothing.
std::optional<FrameRule> arm64_edge_rule(Bytes image, uint64_t offset, const FrameRule& listed);

// By following the code from a file offset to its function's return. Nothing unless that is sure.
std::optional<FrameRule> followed_rule(Bytes image, Architecture architecture, uint64_t offset,
                                       bool is_return);

}  // namespace perfx
