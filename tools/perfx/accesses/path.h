// SPDX-License-Identifier: GPL-2.0
// One way in which a thread can have come to the sampled instruction, and what it did on the way.
#pragma once

#include "accesses/machine_state.h"

namespace perfx {

// This is x86's rcx.
inline constexpr isa::Register repeat_count = 2;

// The addresses of an instruction's accesses.
using Addresses = std::array<std::optional<uint64_t>, 2>;

Addresses addresses_of(const Step& step, const MachineState& before, const Surroundings& around);

enum class Ways { listed, others_too, by_indirect_jump };

// Appends the instructions that can have run just before the one at `address`, given the state
// there.
Ways ways_into(uint64_t address, PlacedCode& code, const MachineState& there,
               std::vector<const Step*>& steps);

class Path {
public:
    // It ends with `last`, and goes back for as long as there is only one way to come.
    Path(PlacedCode& code, const Step& last, const MachineState& sampled);

    const std::vector<const Step*>& steps() const { return steps_; }
    const Step& last() const { return *steps_.back(); }
    // The index of the step that the interrupt waited for, if that is an access.
    std::optional<size_t> awaited(Architecture architecture) const;

    // Runs the steps, from what undoing them leaves known. That recovers the registers which were
    // computed on the way and overwritten since. It returns false if a branch goes the other way,
    // or a register or flag comes out wrong: the thread did not come by this path to `end`.
    bool replay(uint64_t end, const Surroundings& around);
    // The state before a step, as far as undoing the later ones gives it.
    const MachineState& undone(size_t step) const { return undone_[step]; }
    // These are for after replay(): the state at the end, a step's addresses, and the count with
    // which the last step began, if it is a repeated string operation.
    const MachineState& state() const { return state_; }
    const Addresses& addresses(size_t step) const { return addresses_[step]; }
    std::optional<uint64_t> last_count() const { return last_count_; }

private:
    bool is_stored_to_later(size_t step, uint64_t address, unsigned width,
                            const Surroundings& around) const;

    std::vector<const Step*> steps_;
    // Before each step, and after the last.
    std::vector<MachineState> undone_;
    std::vector<Addresses> addresses_;
    MachineState state_;
    std::optional<uint64_t> last_count_;
};

}  // namespace perfx
