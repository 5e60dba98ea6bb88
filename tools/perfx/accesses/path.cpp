// SPDX-License-Identifier: GPL-2.0
#include "accesses/path.h"

#include <bit>

namespace perfx {

Addresses addresses_of(const Step& step, const MachineState& before, const Surroundings& around) {
    Addresses addresses;
    for (size_t i = 0; i < step.instruction.operand_count; i++)
        addresses[i] = before.address_of(step, i, around);
    return addresses;
}

Ways ways_into(uint64_t address, PlacedCode& code, const MachineState& there,
               std::vector<const Step*>& steps) {
    const CodeGraph& graph = code.graph();
    bool may_have_jumped = graph.jumps_through_memory();
    for (uint32_t mask = graph.jump_registers(); mask != 0; mask &= mask - 1) {
        const auto target = there.find(static_cast<isa::Register>(std::countr_zero(mask)));
        if (target == address)
            return Ways::by_indirect_jump;
        may_have_jumped |= !target;
    }
    return code.add_predecessors(address, steps) &&
                   !(may_have_jumped && graph.is_label(code.offset_of(address)))
               ? Ways::listed
               : Ways::others_too;
}

Path::Path(PlacedCode& code, const Step& last, const MachineState& sampled)
    : steps_{&last}, state_(sampled) {
    constexpr size_t longest = 12;
    undone_.reserve(longest + 1);
    undone_.push_back(sampled);
    for (std::vector<const Step*> before;; before.clear()) {
        const Step& step = *steps_.back();
        undone_.push_back(undone_.back());
        undone_.back().retreat(step);
        if (steps_.size() == longest ||
            ways_into(step.address, code, undone_.back(), before) != Ways::listed ||
            before.size() != 1)
            break;
        steps_.push_back(before[0]);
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
            if (!to || operand.width == 0 || steps_[step]->instruction.repeated ||
                address - *to < operand.width || *to - address < width)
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
        last_count_ = state_.find(repeat_count);
        addresses_.push_back(addresses_of(step, state_, earlier));
        state_.advance(step, earlier);
        state_.trust_memory();
        if (!state_.merge(undone_[index + 1], step, addresses_.back()[0]))
            return false;
    }
    return true;
}

}  // namespace perfx
