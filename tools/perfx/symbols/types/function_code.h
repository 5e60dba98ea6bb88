// SPDX-License-Identifier: GPL-2.0
// A function's instructions as a control-flow graph.
#pragma once

#include <vector>

#include "isa/operation.h"

namespace perfx {

// A copy of a whole register, of a kind that isa::Operation does not describe.
struct RegisterCopy {
    enum class Kind : uint8_t {
        load,            // The register gets the word at `base + offset`.
        store,           // The word there gets the register.
        add,             // The register gets `base + offset`.
        choice,          // It gets `base` or `other`. With no `base`, that is the word accessed.
        thread_pointer,  // It gets arm64's TPIDR_EL0.
    };

    Kind kind = Kind::load;
    isa::Register value = isa::no_register;
    isa::Register base = isa::no_register;
    isa::Register other = isa::no_register;
    int64_t offset = 0;
};

struct CodeStep : isa::Computation {
    uint64_t address = 0;
    // All take their inputs from before the instruction.
    std::vector<RegisterCopy> copies = {};
    bool starts_block = false;

    uint64_t end() const { return address + instruction.length; }
};

struct CodeBlock {
    // These are indexes of steps.
    size_t first = 0;
    size_t end = 0;
    // These two are indexes of blocks.
    std::optional<size_t> next = {};
    std::optional<size_t> target = {};
    // No direct path leads here, so a jump table or an exception does.
    bool is_orphan = false;
};

struct CodePiece {
    uint64_t address;
    std::string bytes;
};

// The hot and the cold part of a function are pieces of one graph.
struct FunctionCode {
    FunctionCode(Architecture architecture, std::vector<CodePiece> pieces);

    // The index of the first step at or after `address`.
    size_t step_from(uint64_t address) const;
    std::optional<size_t> block_at(uint64_t address) const;

    // Both are in order of address.
    std::vector<CodeStep> steps;
    std::vector<CodeBlock> blocks;

private:
    void cut_into_blocks();
    void find_orphans();
};

}  // namespace perfx
