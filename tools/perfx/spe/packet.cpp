// SPDX-License-Identifier: GPL-2.0
#include "spe/packet.h"

namespace perfx {
namespace {

using Kind = SpePacket::Kind;

struct HeaderForm {
    unsigned mask;
    unsigned value;
    Kind kind;
    unsigned index_mask;
    // Its index can take two more bits from a byte before it.
    bool is_extensible;
};

constexpr auto forms = std::to_array<HeaderForm>({
    {0xf8, 0xb0, Kind::address, 7, true},
    {0xf8, 0x98, Kind::counter, 7, true},
    {0xfc, 0x48, Kind::operation, 3, false},
    {0xfc, 0x64, Kind::context, 3, false},
    {0xcf, 0x42, Kind::events, 0, false},
    {0xcf, 0x43, Kind::source, 0, false},
    {0xff, 0x71, Kind::timestamp, 0, false},
});

}  // namespace

SpePacket read_spe_packet(Bytes bytes, uint64_t offset) {
    if (bytes[0] == spe::padding_header || bytes[0] == spe::end_header)
        return {bytes[0] == spe::end_header ? Kind::end : Kind::padding};

    const auto first = std::to_integer<unsigned>(bytes[0]);
    const bool is_extended = (first & 0xfc) == 0x20 && bytes.size() > 1;
    const unsigned header = is_extended ? std::to_integer<unsigned>(bytes[1]) : first;
    if (header == 0) {
        const size_t size = 2 + -(offset + 2) % (2U << (first & 3));
        return size <= bytes.size() ? SpePacket{Kind::padding, 0, size} : SpePacket();
    }

    for (const HeaderForm& form : forms) {
        if ((header & form.mask) != form.value || (is_extended && !form.is_extensible))
            continue;
        SpePacket packet = {form.kind, header & form.index_mask};
        packet.index |= is_extended ? (first & 3) << 3 : 0;
        packet.payload_size = size_t{1} << (header >> 4 & 3);
        packet.size = (is_extended ? 2 : 1) + packet.payload_size;
        if (packet.size > bytes.size())
            break;
        for (size_t i = 1; i <= packet.payload_size; i++)
            packet.payload =
                packet.payload << 8 | std::to_integer<uint64_t>(bytes[packet.size - i]);
        return packet;
    }
    return {};
}

}  // namespace perfx
