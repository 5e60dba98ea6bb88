// SPDX-License-Identifier: GPL-2.0
// What is known of a thread at one instruction, and how an instruction changes that.
//
// Any register, flag or word of memory can be unknown, and so is then all that is computed from it.
#pragma once

#include <functional>

#include "accesses/code_graph.h"
#include "unwind/frame_state.h"

namespace perfx {

// What the registers do not tell.
struct Surroundings {
    Architecture architecture;
    // This gives the `width` bytes at an address, where that is up to 8.
    std::function<std::optional<uint64_t>(uint64_t address, unsigned width)> memory;
    std::function<std::optional<uint64_t>(isa::MemoryOperand::Segment)> segment_base;
};

class MachineState {
public:
    MachineState(const FrameRegisters& registers, std::optional<unsigned> flags,
                 bool strings_go_down)
        : registers_(registers),
          flags_(flags.value_or(0)),
          known_flags_(flags ? isa::flag::all : 0),
          strings_go_down_(strings_go_down) {}

    std::optional<uint64_t> find(isa::Register which) const {
        return which < isa::register_count ? registers_.find(which) : std::nullopt;
    }
    // The state must be that from before the operand's instruction.
    std::optional<uint64_t> address_of(const isa::MemoryOperand& operand,
                                       const Surroundings& around) const;
    // The same for one of an instruction's accesses, which covers those to a string of bits too.
    std::optional<uint64_t> address_of(const Step& step, size_t operand,
                                       const Surroundings& around) const;
    // How far a string operation moves its base each time.
    int64_t stride_of(const isa::MemoryOperand& operand) const {
        return strings_go_down_ ? -int64_t{operand.width} : operand.width;
    }
    // The state must be that from before the jump.
    std::optional<bool> is_taken(const Step& jump, const Surroundings& around) const;

    // Runs the instruction. A call runs until it has returned.
    void advance(const Step& step, const Surroundings& around);
    // After a store to an unknown place, the surroundings' memory is not read again until this
    // call.
    void trust_memory() { has_lost_stores_ = false; }
    // Goes back to before it, as far as its work can be undone. Memory becomes unknown.
    void retreat(const Step& step);
    // Adds what is known of the same moment, just after `step`, whose first access was to
    // `accessed`. It returns false if the two disagree.
    bool merge(const MachineState& other, const Step& step, std::optional<uint64_t> accessed);

private:
    struct Word {
        uint64_t address = 0;
        // 0 is an empty slot.
        unsigned width = 0;
        // Nothing if something unknown was stored there.
        std::optional<uint64_t> value;
    };

    std::optional<uint64_t> value_of(const isa::Input& input, const Step& step,
                                     const Surroundings& around) const;
    std::optional<uint64_t> read(uint64_t address, unsigned width,
                                 const Surroundings& around) const;
    void remember(const Word& word);
    std::optional<int64_t> base_change(const isa::MemoryOperand& operand, const Step& step) const;
    void set_flags(const isa::Operation& operation, uint64_t first, uint64_t second,
                   uint64_t result, Architecture architecture);

    FrameRegisters registers_;
    unsigned flags_;
    unsigned known_flags_;
    bool strings_go_down_;
    bool has_lost_stores_ = false;
    // The latest stores and loads, in a ring.
    std::array<Word, 8> words_;
    size_t word_count_ = 0;
};

}  // namespace perfx
