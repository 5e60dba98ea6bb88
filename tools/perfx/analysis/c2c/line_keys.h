// SPDX-License-Identifier: GPL-2.0
// Which cache line an access is to.
#pragma once

#include <unordered_map>

#include "analysis/memory/file_numbers.h"
#include "analysis/session/resolver.h"

namespace perfx {

struct LineKey {
    static constexpr uint64_t physical = 0;

    // Physical memory, the kernel, a shared file or a process.
    uint64_t owner;
    // In its owner's terms.
    uint64_t start;

    bool is_of_kernel() const;
    bool operator==(const LineKey&) const = default;
    bool operator<(const LineKey& other) const {
        return std::pair(owner, start) < std::pair(other.owner, other.start);
    }
};

struct LineKeyHash {
    size_t operator()(const LineKey& key) const {
        const uint64_t mixed = (key.owner * 0xc2b2ae3d27d4eb4f ^ key.start) * 0x9e3779b97f4a7c15;
        return mixed >> 32 | mixed << 32;
    }
};

// Numbers for a few of very many lines. Nearly every other line is refused by one bit.
class LineIndex {
public:
    static constexpr uint32_t absent = UINT32_MAX;

    explicit LineIndex(size_t expected);

    void add(const LineKey& key, uint32_t number);
    uint32_t find(const LineKey& key) const {
        const size_t bit = LineKeyHash()(key) & last_bit_;
        return (bits_[bit / 64] >> bit % 64 & 1) == 0 ? absent : look_up(key);
    }

private:
    uint32_t look_up(const LineKey& key) const;

    size_t last_bit_;
    std::vector<uint64_t> bits_;
    std::unordered_map<LineKey, uint32_t, LineKeyHash> numbers_;
};

FileNumbers shared_files_of(const History& history);

bool is_kernel_memory(const Location& data);

// The keys of lines that have no physical address, in one thread.
class MappedLines {
public:
    MappedLines(const FileNumbers& files, uint64_t line_size)
        : files_(files), mask_(~(line_size - 1)) {}

    LineKey key_of(int pid, const Location& data);

private:
    std::optional<uint32_t> file_of(const Mapping& mapping);

    const FileNumbers& files_;
    const uint64_t mask_;
    std::unordered_map<const Mapping*, std::optional<uint32_t>> known_;
};

}  // namespace perfx
