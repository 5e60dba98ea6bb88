// SPDX-License-Identifier: GPL-2.0
// The parts of PERF_SAMPLE_DATA_SRC, in perf's words.
#pragma once

#include <cstdint>
#include <string>

namespace perfx::data_source {

// The bits that each function below reads.
inline constexpr uint64_t level_bits =
    uint64_t{0x3fff} << 5 | uint64_t{0x1f} << 33 | uint64_t{7} << 43;
inline constexpr uint64_t snoop_bits = uint64_t{0x1f} << 19 | uint64_t{3} << 38;
inline constexpr uint64_t lock_bits = uint64_t{3} << 24;
inline constexpr uint64_t tlb_bits = uint64_t{0x7f} << 26;
inline constexpr uint64_t block_bits = uint64_t{7} << 40;

std::string operation(uint64_t source);
std::string level(uint64_t source);
// The same, except that another core of the same node is not called remote.
std::string level_by_node(uint64_t source);
std::string snoop(uint64_t source);
std::string lock(uint64_t source);
std::string tlb(uint64_t source);
std::string block(uint64_t source);

}  // namespace perfx::data_source

namespace perfx {

// "4K", "2M", or "N/A" for 0.
std::string page_size_name(uint64_t size);

}  // namespace perfx
