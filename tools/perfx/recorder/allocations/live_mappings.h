// SPDX-License-Identifier: GPL-2.0
// What one process has mapped by its own calls of mmap(), and has not unmapped.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace perfx {

class LiveMappings {
public:
    // All of a mapping, or what is left of it from `low` up to `end`.
    struct Piece {
        uint64_t low;
        uint64_t end;
        uint64_t start;
        uint64_t size;
        uint64_t born;
        uint32_t stack;
    };

    void map(uint64_t start, uint64_t size, uint32_t stack, uint64_t born);
    // It leaves the pieces that were born after `ticks`.
    void unmap(uint64_t start, uint64_t size, uint64_t ticks);
    // Returns null if there is none.
    const Piece* at(uint64_t address) const;
    void mark_stacks(std::vector<bool>& is_used) const;

private:
    // By their ends.
    std::map<uint64_t, Piece> pieces_;
};

}  // namespace perfx
