// SPDX-License-Identifier: GPL-2.0
// Single records, as `perf script -D` and its --show-*-events print them.
#pragma once

#include "perfdata/sample.h"

namespace perfx {

// As printf's "%#x", which gives 0 no prefix.
std::string printf_hex(uint64_t value);

// "PERF_RECORD_COMM: ls:12/12", with its line break. Not for samples.
std::string record_summary(const Record& record);

// The same for a sample, with a line or more for each further field.
std::string sample_details(const Sample& sample, std::string_view architecture);

std::string hex_dump(const Record& record);

// "COND", "IND_CALL" and so on, and "" if unknown.
std::string_view branch_type_name(const Branch& branch);
std::string_view speculation_name(const Branch& branch);

// Each register's name with its value.
std::vector<std::pair<std::string, uint64_t>> named_registers(const Registers& registers,
                                                              uint64_t mask,
                                                              std::string_view architecture);

}  // namespace perfx
