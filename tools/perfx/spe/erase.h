// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <algorithm>

#include "spe/packet.h"

namespace perfx {

// Turns each context packet into padding. `trace` starts between two packets.
inline void erase_spe_contexts(std::span<std::byte> trace) {
    for (size_t at = 0; at < trace.size();) {
        const SpePacket packet = read_spe_packet(trace.subspan(at), at);
        if (packet.kind == SpePacket::Kind::context)
            std::ranges::fill(trace.subspan(at, packet.size), spe::padding_header);
        at += packet.size;
    }
}

}  // namespace perfx
