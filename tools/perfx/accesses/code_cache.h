// SPDX-License-Identifier: GPL-2.0
// The code around sampled instructions, from their files or from the memory of their processes.
#pragma once

#include <map>
#include <memory>

#include "accesses/code_graph.h"
#include "unwind/unwinder.h"

namespace perfx {

// The sampled thread while it still runs. Only a recorder has one.
class LiveThread {
public:
    // Threads with the same number see the same memory at an address.
    virtual uint64_t space_of(uint64_t address) const = 0;
    // Returns how many of the first bytes were read, as they are now.
    virtual size_t read(uint64_t address, std::span<std::byte> into) = 0;
    virtual std::optional<uint64_t> segment_base(isa::MemoryOperand::Segment segment) = 0;

protected:
    ~LiveThread() = default;
};

// Each thread has its own.
class CodeCache {
public:
    explicit CodeCache(Architecture architecture) : architecture_(architecture) {}

    // Null if the code cannot be read. It lives until the next call.
    PlacedCode* code_at(uint64_t address, const CodeRegion& region, LiveThread* thread);
    // Code in memory is read again before its next use, as a JIT may have changed it.
    void distrust_memory() { generation_++; }

private:
    struct Copy {
        std::vector<std::byte> bytes;
        uint64_t start = 0;
        // It was last read in this generation, and was last found to differ in that.
        uint64_t generation = 0, changed = 0;
        std::vector<std::byte> earlier_bytes;
        uint64_t earlier_start = 0;
        std::optional<CodeGraph> graph;
        std::optional<PlacedCode> code;
    };

    PlacedCode* in_file(uint64_t address, const CodeRegion& region);
    PlacedCode* in_memory(uint64_t address, const CodeRegion& region, LiveThread& thread);

    const Architecture architecture_;
    // By the table's identity, and the part's offset and size.
    std::map<std::tuple<uint64_t, uint64_t, uint64_t>, CodeGraph> graphs_;
    // By the graph, and the runtime address of its file's start.
    std::map<std::pair<const CodeGraph*, uint64_t>, PlacedCode> placed_;
    // By the address space, and the number of the block.
    std::map<std::pair<uint64_t, uint64_t>, Copy> copies_;
    uint64_t generation_ = 1;
    // This is an estimate of the memory that all of that takes.
    size_t bytes_ = 0;
};

}  // namespace perfx
