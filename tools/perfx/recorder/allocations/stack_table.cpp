// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/stack_table.h"

namespace perfx {

uint32_t StackTable::index_of(const Origin& origin, std::span<const uint64_t> frames,
                              bool is_whole) {
    const uint64_t hash = std::hash<std::string_view>()(text_of(std::as_bytes(frames))) +
                          static_cast<uint64_t>(origin.pid) + (origin.dlclose_count << 32);
    for (auto [same, end] = by_hash_.equal_range(hash); same != end; ++same) {
        const Entry& entry = entries_[same->second];
        if (entry.origin == origin && std::ranges::equal(entry.stack.frames, frames))
            return same->second;
    }
    if (vacant_.empty()) {
        if (entries_.size() >> SizeAndStack::stack_bits != 0)
            return 0;
        vacant_.push_back(static_cast<uint32_t>(entries_.size()));
        entries_.emplace_back();
    }
    const uint32_t index = vacant_.back();
    vacant_.pop_back();
    entries_[index] = {origin, {0, origin.pid, 0, is_whole, {frames.begin(), frames.end()}}};
    by_hash_.emplace(hash, index);
    return index;
}

void StackTable::keep_only(const std::vector<bool>& is_used) {
    std::erase_if(by_hash_, [&](const auto& listed) {
        if (is_used[listed.second])
            return false;
        entries_[listed.second] = {};
        vacant_.push_back(listed.second);
        return true;
    });
    crowded_at_ = std::max(least_crowd, 2 * by_hash_.size());
}

}  // namespace perfx
