// SPDX-License-Identifier: GPL-2.0
// Runs a function's call frame instructions once, and keeps the rule of every row.
//
// libdw finds the entries, but its dwarf_cfi_addrframe() does not serve for this step. It is not
// thread-safe, runs the instructions again for each row, and sizes its memory by
// the register numbers in the file, so that five damaged bytes cost it gigabytes. The unit tests
// hold these rows against it.
#pragma once

#include "unwind/frame_rule.h"

namespace perfx {

// What a CIE says for all the functions that share it.
struct CommonFrameInfo {
    Bytes instructions;
    uint64_t code_alignment = 1;
    // It is negative, in two's complement.
    uint64_t data_alignment = 0;
    uint64_t return_address = 0;
    // Each function's entry has augmentation data, after its size.
    bool has_sized_data = false;
    bool is_signal = false;
    // DW_EH_PE_* of the functions' addresses.
    uint8_t encoding = 0;
};

struct FrameRows {
    // Where each row starts, from the function's start. The first is 0. If the instructions are
    // damaged, the last start has no rule.
    std::vector<uint64_t> starts;
    std::vector<FrameRule> rules;
};

FrameRows run_frame_program(const CommonFrameInfo& common, Bytes instructions,
                            Architecture architecture);

}  // namespace perfx
