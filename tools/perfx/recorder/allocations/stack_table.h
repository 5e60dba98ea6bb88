// SPDX-License-Identifier: GPL-2.0
// The allocating stacks of all logs, each under one index for as long as something uses it.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "perfdata/allocation_records.h"

namespace perfx {

// A size, above the index of a stack. The index 0 is an unknown stack.
struct SizeAndStack {
    static constexpr unsigned stack_bits = 24;

    uint64_t size() const { return word >> stack_bits; }
    uint32_t stack() const { return static_cast<uint32_t>(word) & ((1U << stack_bits) - 1); }

    uint64_t word;
};

class StackTable {
public:
    // Equal addresses are the same code only if all this is equal too.
    struct Origin {
        int pid;
        uint64_t image;
        uint64_t dlclose_count;

        bool operator==(const Origin&) const = default;
    };
    struct Entry {
        Origin origin{};
        // Its time is in ticks. Its number is 0 until it has been written to the recording.
        AllocatingStack stack;
    };

    uint32_t index_of(const Origin& origin, std::span<const uint64_t> frames, bool is_whole);
    void date(uint32_t index, uint64_t ticks) { entries_[index].stack.time = ticks; }
    Entry& operator[](uint32_t index) { return entries_[index]; }

    // Whether it has grown enough that keep_only() is worth its time.
    bool is_crowded() const { return by_hash_.size() > crowded_at_; }
    size_t capacity() const { return entries_.size(); }
    void keep_only(const std::vector<bool>& is_used);

private:
    static constexpr size_t least_crowd = 1 << 16;

    std::vector<Entry> entries_ = std::vector<Entry>(1);
    std::unordered_multimap<uint64_t, uint32_t> by_hash_;
    std::vector<uint32_t> vacant_;
    size_t crowded_at_ = least_crowd;
};

}  // namespace perfx
