// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/live_mappings.h"

#include <unistd.h>

namespace perfx {
namespace {

uint64_t in_whole_pages(uint64_t size) {
    const auto page = static_cast<uint64_t>(getpagesize());
    return (size + page - 1) / page * page;
}

}  // namespace

void LiveMappings::map(uint64_t start, uint64_t size, uint32_t stack, uint64_t born) {
    const uint64_t end = start + in_whole_pages(size);
    unmap(start, size, UINT64_MAX);
    if (size > 0)
        pieces_[end] = {start, end, start, size, born, stack};
}

void LiveMappings::unmap(uint64_t start, uint64_t size, uint64_t ticks) {
    const uint64_t end = start + in_whole_pages(size);
    for (auto next = pieces_.upper_bound(start);
         size > 0 && next != pieces_.end() && next->second.low < end;) {
        const auto piece = next++;
        if (piece->second.born > ticks)
            continue;
        if (Piece before = piece->second; before.low < start) {
            before.end = start;
            pieces_[start] = before;
        }
        if (piece->second.end > end)
            piece->second.low = end;
        else
            pieces_.erase(piece);
    }
}

const LiveMappings::Piece* LiveMappings::at(uint64_t address) const {
    const auto found = pieces_.upper_bound(address);
    return found != pieces_.end() && found->second.low <= address ? &found->second : nullptr;
}

void LiveMappings::mark_stacks(std::vector<bool>& is_used) const {
    for (const auto& [end, piece] : pieces_)
        is_used[piece.stack] = true;
}

}  // namespace perfx
