// SPDX-License-Identifier: GPL-2.0
// The packets of Arm's Statistical Profiling Extension. They are little-endian on any machine.
#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include "base/bytes.h"

namespace perfx {

struct SpePacket {
    enum class Kind {
        // No such header exists, or the bytes end inside the packet.
        bad,
        padding,
        end,
        timestamp,
        address,
        counter,
        context,
        operation,
        events,
        source,
    };

    Kind kind = Kind::bad;
    // Which address, counter, context register or class of operation.
    unsigned index = 0;
    // With the header.
    size_t size = 1;
    size_t payload_size = 0;
    uint64_t payload = 0;
};

namespace spe {
inline constexpr std::byte padding_header{0x00}, end_header{0x01}, timestamp_header{0x71},
    pc_header{0xb0};
inline constexpr size_t timestamp_size = 9;

enum AddressIndex : unsigned { pc_index, target_index, virtual_index, physical_index };
enum OperationClass : unsigned { other_class, memory_class, branch_class };

// Bits of the events packet.
enum Happened : uint64_t {
    l1_access = 1 << 2,
    l1_miss = 1 << 3,
    tlb_access = 1 << 4,
    tlb_miss = 1 << 5,
    llc_access = 1 << 8,
    llc_miss = 1 << 9,
    remote_access = 1 << 10,
    l2_access = 1 << 19,
    l2_miss = 1 << 20,
    data_modified = 1 << 21,
    recently_fetched = 1 << 22,
    data_snooped = 1 << 23,
};

// The top byte of an address packet is a tag, or says where the address is.
inline constexpr uint64_t address_bits = (uint64_t{1} << 56) - 1;

inline uint64_t word_at(const std::byte* bytes) {
    return load<uint64_t>(bytes, std::endian::native != std::endian::little);
}
}  // namespace spe

// `bytes` is not empty. `offset` is its offset in the trace buffer, which alignment packets go by.
SpePacket read_spe_packet(Bytes bytes, uint64_t offset);

// In perf's words, as in "LD GP-REG".
std::string spe_packet_text(const SpePacket& packet);

// A line for each packet, as `perf script -D` prints them.
std::string spe_dump(Bytes trace);

}  // namespace perfx
