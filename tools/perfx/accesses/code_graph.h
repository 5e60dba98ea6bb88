// SPDX-License-Identifier: GPL-2.0
// Which instructions can run just before which, in one function or one stretch of code.
//
// x86-64 cannot be decoded backwards, so the code is swept once from its start. That gives each
// instruction's boundary, and each direct jump. Where no table says where a function starts, the
// sweep begins well before the place of interest, and falls into step within a few instructions.
#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "isa/operation.h"
#include "unwind/frame_table.h"

namespace perfx {

// It goes by offsets in the bytes that it was made of, so it serves wherever those are mapped.
class CodeGraph {
public:
    struct Jump {
        uint64_t to;
        uint64_t from;

        // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that <=> is compared with for one
        friend auto operator<=>(const Jump&, const Jump&) = default;
    };

    // `part` is within `all`. With a table, `all` is its file and `part` is a function, whose
    // outlying parts and jump tables are followed too.
    CodeGraph(Architecture architecture, Bytes all, Bytes part, const FrameTable* table);

    bool has_instruction_at(uint64_t offset) const;
    // The instruction that ends there, whether or not it goes on to the next.
    std::optional<uint64_t> instruction_before(uint64_t offset) const;
    std::span<const Jump> jumps_to(uint64_t offset) const;
    // Calls lead there.
    bool is_entry(uint64_t offset) const { return std::ranges::binary_search(entries_, offset); }
    // Indirect jumps may lead there. Without has_all_labels(), they may lead elsewhere too.
    bool is_label(uint64_t offset) const { return std::ranges::binary_search(labels_, offset); }
    bool has_all_labels() const { return has_all_labels_; }
    bool jumps_through_memory() const { return jumps_through_memory_; }
    bool covers(uint64_t offset) const { return offset - first_ < starts_.size(); }
    // A bit for each register that holds the target of some indirect jump.
    uint32_t jump_registers() const { return jump_registers_; }

private:
    template <typename Visit>
    void sweep(Bytes part, const Visit& visit) const;
    void add_indirect_jump(uint64_t offset, const FrameTable* table);
    void add_cases(uint64_t reference, const FrameTable& table);
    void add_relocated_labels(const FrameTable& table);

    const Architecture architecture_;
    const Bytes all_;
    const uint64_t first_;
    // For each byte, whether an instruction starts there.
    std::vector<bool> starts_;
    std::vector<Jump> jumps_;
    std::vector<uint64_t> entries_;
    std::vector<uint64_t> labels_;
    // The offsets of what the code takes the address of, which may be labels or jump tables.
    std::set<uint64_t> references_;
    uint32_t jump_registers_ = 0;
    bool jumps_through_memory_ = false;
    bool has_all_labels_ = true;
};

struct Step {
    uint64_t address;
    isa::Instruction instruction;
    isa::Operation operation;

    uint64_t next() const { return address + instruction.length; }
};

// A graph at its runtime address, with the instructions that have been asked for.
class PlacedCode {
public:
    // `origin` is the runtime address of the first of `all`, which the graph was made of.
    PlacedCode(Architecture architecture, Bytes all, uint64_t origin, const CodeGraph& graph)
        : architecture_(architecture), all_(all), origin_(origin), graph_(graph) {}

    const CodeGraph& graph() const { return graph_; }
    uint64_t offset_of(uint64_t address) const { return address - origin_; }

    // Null if no instruction is there. It lives as long as this object.
    const Step* at(uint64_t address);
    // Appends the instruction that goes on to this address, and then each that jumps there. Returns
    // false if there are further ways in: a call or a return. Indirect jumps are left out.
    bool add_predecessors(uint64_t address, std::vector<const Step*>& steps);
    // The bytes that its instructions have come to take since the last call.
    size_t take_growth() {
        return (steps_.size() - std::exchange(counted_, steps_.size())) * sizeof(Step);
    }

private:
    const Architecture architecture_;
    const Bytes all_;
    const uint64_t origin_;
    const CodeGraph& graph_;
    std::unordered_map<uint64_t, Step> steps_;
    size_t counted_ = 0;
};

}  // namespace perfx
