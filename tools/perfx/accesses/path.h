// SPDX-License-Identifier: GPL-2.0
// One way in which a thread can have come to the sampled instruction, and what it did on the way.
#pragma once

#include "accesses/machine_state.h"

namespace perfx {

// The addresses of an instruction's accesses.
using Addresses = std::array<std::optional<uint64_t>, 2>;

Addresses addresses_of(const Step& step, const MachineState& before, const Surroundings& around);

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
    // These two are for after replay(): the state at the end, and a step's addresses.
    const MachineState& state() const { return state_; }
    const Addresses& addresses(size_t step) const { return addresses_[step]; }

private:
    bool is_stored_to_later(size_t step, uint64_t address, unsigned width,
                            const Surroundings& around) const;

    std::vector<const Step*> steps_;
    // Before each step, and after the last.
    std::vector<MachineState> undone_;
    std::vector<Addresses> addresses_;
    MachineState state_;
};

}  // namespace perfx
