// SPDX-License-Identifier: GPL-2.0
#include "accesses/path.h"

namespace perfx {

Addresses addresses_of(const Step& step, const MachineState& before, const Surroundings& around) {
    Addresses addresses;
    for (size_t i = 0; i < step.instruction.operand_count; i++)
        addresses[i] = before.address_of(step.instruction.operands[i], around);
    return addresses;
}

Path::Path(PlacedCode& code, const Step& last, const MachineState& sampled)
    : steps_{&last}, state_(sampled) {
    constexpr size_t longest = 12;
    for (std::vector<const Step*> before; steps_.size() < longest; before.clear()) {
        if (!code.add_predecessors(steps_.back()->address, before) || before.size() != 1)
            break;
        steps_.push_back(before[0]);
    }
    undone_.reserve(steps_.size() + 1);
    undone_.push_back(sampled);
    for (const Step* step : steps_) {
        undone_.push_back(undone_.back());
        undone_.back().retreat(*step);
    }
    std::ranges::reverse(steps_);
    std::ranges::reverse(undone_);
}

std::optional<size_t> Path::awaited(Architecture architecture) const {
    const size_t index = steps_.size() - 1;
    if (last().instruction.operand_count > 0)
        return index;
    // An x86 core fuses a comparison with its branch, and takes no interrupt between the two.
    if (architecture == Architecture::x86_64 && index > 0 &&
        last().instruction.flow == isa::Flow::conditional_jump) {
        const Step& before = *steps_[index - 1];
        if (before.instruction.operand_count == 1 && !before.instruction.operands[0].writes &&
            before.operation.flags >= isa::Operation::Flags::set)
            return index - 1;
    }
    return std::nullopt;
}

bool Path::is_stored_to_later(size_t step, uint64_t address, unsigned width,
                              const Surroundings& around) const {
    for (; step < steps_.size(); step++) {
        for (const isa::MemoryOperand& operand : steps_[step]->instruction.accesses()) {
            if (!operand.writes)
                continue;
            const std::optional<uint64_t> to = undone_[step].address_of(operand, around);
            if (!to || address - *to < operand.width || *to - address < width)
                return true;
        }
    }
    return false;
}

bool Path::replay(uint64_t end, const Surroundings& around) {
    size_t index = 0;
    // Memory is as it was at the sample, so it tells nothing of what the path has stored over.
    Surroundings earlier = around;
    earlier.memory = [&](uint64_t address, unsigned width) {
        return is_stored_to_later(index, address, width, around) ? std::nullopt
                                                                 : around.memory(address, width);
    };
    addresses_.clear();
    for (state_ = undone_[0]; index < steps_.size(); index++) {
        const Step& step = *steps_[index];
        const uint64_t next = index + 1 < steps_.size() ? steps_[index + 1]->address : end;
        if (step.instruction.flow == isa::Flow::conditional_jump &&
            step.instruction.target != step.next() &&
            state_.is_taken(step, earlier) == (next == step.next()))
            return false;
        addresses_.push_back(addresses_of(step, state_, earlier));
        state_.advance(step, earlier);
        if (!state_.merge(undone_[index + 1], step, addresses_.back()[0]))
            return false;
    }
    return true;
}

}  // namespace perfx
