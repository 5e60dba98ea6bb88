// SPDX-License-Identifier: GPL-2.0
#include <array>
#include <fmt/format.h>
#include <iterator>

#include "spe/packet.h"

namespace perfx {
namespace {

using Kind = SpePacket::Kind;

// A word that applies if the payload has `value` under `mask`.
struct Word {
    unsigned mask;
    unsigned value;
    std::string_view text;
};

std::string words_of(uint64_t payload, std::initializer_list<Word> words) {
    std::string text;
    for (const Word& word : words) {
        if ((payload & word.mask) == word.value)
            text.append(" ").append(word.text);
    }
    return text;
}

std::string vector_length(uint64_t payload) {
    return fmt::format(" EVLEN {}", 32 << (payload >> 4 & 7));
}

std::string other_text(uint64_t payload) {
    if ((payload & 0x89) == 0x08)
        return "SVE-OTHER" + vector_length(payload) +
               words_of(payload, {{2, 2, "FP"}, {4, 4, "PRED"}});
    if ((payload & 0x89) == 0x88)
        return fmt::format("SME-OTHER ETS {}", 128 << ((payload >> 3 & 14) | (payload >> 2 & 1))) +
               words_of(payload, {{2, 2, "FP"}});
    return "OTHER" + words_of(payload, {{0xfc, 4, "ASE"},
                                        {0xfa, 2, "FP"},
                                        {0xf9, 1, "COND-SELECT"},
                                        {0xf9, 0, "INSN-OTHER"}});
}

std::string access_text(uint64_t payload) {
    const std::string direction = (payload & 1) != 0 ? "ST" : "LD";
    if ((payload & 0x0a) == 0x08)
        return direction + " SVE-SME-REG" + vector_length(payload) +
               words_of(payload, {{4, 4, "PRED"}, {0x80, 0x80, "SG"}});
    return direction + words_of(payload, {{0xe6, 0x06, "AT"},
                                          {0xea, 0x0a, "EXCL"},
                                          {0xf2, 0x12, "AR"},
                                          {0xfe, 0x00, "GP-REG"},
                                          {0xfe, 0x04, "SIMD-FP"},
                                          {0xfe, 0x10, "UNSPEC-REG"},
                                          {0xfe, 0x14, "MTE-TAG"},
                                          {0xfe, 0x20, "MEMCPY"},
                                          {0xff, 0x25, "MEMSET"},
                                          {0xfe, 0x30, "NV-SYSREG"},
                                          {0xfa, 0x40, "GCS"},
                                          {0xfe, 0x44, "COMM"}});
}

std::string operation_text(const SpePacket& packet) {
    if (packet.index == spe::other_class)
        return other_text(packet.payload);
    if (packet.index == spe::memory_class)
        return access_text(packet.payload);
    if (packet.index != spe::branch_class)
        return fmt::format("OP-TYPE {:#x} ({})", packet.payload, packet.index);
    return "B" + words_of(packet.payload, {{1, 1, "COND"},
                                           {2, 2, "IND"},
                                           {4, 4, "GCS"},
                                           {0x18, 0x08, "CR-BL"},
                                           {0x18, 0x10, "CR-RET"},
                                           {0x18, 0x18, "CR-NON-BL-RET"}});
}

std::string events_text(uint64_t payload) {
    // clang-format off
    constexpr auto names = std::to_array<std::string_view>({
        "EXCEPTION-GEN", "RETIRED", "L1D-ACCESS", "L1D-REFILL", "TLB-ACCESS", "TLB-REFILL",
        "NOT-TAKEN", "MISPRED", "LLC-ACCESS", "LLC-REFILL", "REMOTE-ACCESS", "ALIGNMENT", "", "", "",
        "", "TXN", "SVE-PARTIAL-PRED", "SVE-EMPTY-PRED", "L2D-ACCESS", "L2D-MISS", "HITM", "LFB",
        "SNOOPED", "STREAMING-SVE", "SMCU"});
    // clang-format on
    std::string text = "EV", unnamed;
    for (; payload != 0; payload &= payload - 1) {
        const auto bit = static_cast<size_t>(std::countr_zero(payload));
        if (bit < names.size() && !names[bit].empty())
            text.append(" ").append(names[bit]);
        else
            unnamed += fmt::format("{}{}", unnamed.empty() ? " IMPDEF:" : ",", bit);
    }
    return text + unnamed;
}

std::string address_text(const SpePacket& packet) {
    constexpr auto names = std::to_array<std::string_view>({"PC", "TGT", "VA", "PA", "PBT"});
    const uint64_t all = packet.payload, address = all & spe::address_bits;
    if (packet.index >= names.size())
        return fmt::format("ADDR {:#x} ({})", all, packet.index);
    if (packet.index == spe::virtual_index)
        return fmt::format("VA {:#x}", all);
    if (packet.index == spe::physical_index)
        return fmt::format("PA {:#x} ns={} ch={} pat={:x}", address, all >> 63, all >> 62 & 1,
                           all >> 56 & 15);
    return fmt::format("{} {:#x} el{} ns={}", names[packet.index], address, all >> 61 & 3,
                       all >> 63);
}

}  // namespace

std::string spe_packet_text(const SpePacket& packet) {
    switch (packet.kind) {
    case Kind::padding:
        return "PAD";
    case Kind::end:
        return "END";
    case Kind::timestamp:
        return fmt::format("TS {}", packet.payload);
    case Kind::address:
        return address_text(packet);
    case Kind::counter:
        return packet.index < 3 ? fmt::format("LAT {} {}", packet.payload,
                                              std::array{"TOT", "ISSUE", "XLAT"}[packet.index])
                                : fmt::format("LAT {} ({})", packet.payload, packet.index);
    case Kind::context:
        return fmt::format("CONTEXT {:#x} el{}", packet.payload, packet.index + 1);
    case Kind::operation:
        return operation_text(packet);
    case Kind::events:
        return events_text(packet.payload);
    case Kind::source:
        return fmt::format("DATA-SOURCE {}", packet.payload);
    default:
        return "Bad packet!";
    }
}

std::string spe_dump(Bytes trace) {
    constexpr size_t per_line = 16;
    std::string text = fmt::format(".\n. ... ARM SPE data: size {:#x} bytes\n", trace.size());
    for (size_t at = 0; at < trace.size();) {
        SpePacket packet = read_spe_packet(trace.subspan(at), at);
        while (packet.kind == Kind::padding && packet.size < per_line &&
               at + packet.size < trace.size() && trace[at + packet.size] == spe::padding_header)
            packet.size++;
        std::string pairs(3 * std::max(per_line, packet.size), ' ');
        for (size_t i = 0; i < packet.size; i++)
            fmt::format_to(&pairs[3 * i + 1], "{:02x}", std::to_integer<unsigned>(trace[at + i]));
        fmt::format_to(std::back_inserter(text), ".  {:08x}: {} {}\n", at, pairs,
                       spe_packet_text(packet));
        at += packet.size;
    }
    return text;
}

}  // namespace perfx
