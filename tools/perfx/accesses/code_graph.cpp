// SPDX-License-Identifier: GPL-2.0
#include "accesses/code_graph.h"

#include <set>

namespace perfx {

template <typename Visit>
void CodeGraph::sweep(Bytes part, const Visit& visit) const {
    const bool is_x86 = architecture_ == Architecture::x86_64;
    for (size_t at = 0; at < part.size();) {
        const auto offset = static_cast<uint64_t>(part.data() - all_.data()) + at;
        // Zeros between functions would pass for `add %al,(%rax)`.
        if (const std::string_view rest = text_of(part.subspan(at));
            is_x86 && rest.starts_with({"\0\0", 2})) {
            at += std::min(rest.find_first_not_of('\0'), rest.size());
            continue;
        }
        const auto instruction = isa::decode(architecture_, part.subspan(at), offset);
        if (instruction)
            visit(offset, *instruction);
        at += instruction ? instruction->length : is_x86 ? 1 : 4;
    }
}

CodeGraph::CodeGraph(Architecture architecture, Bytes all, Bytes part, const FrameTable* table)
    : architecture_(architecture),
      all_(all),
      first_(static_cast<uint64_t>(part.data() - all.data())),
      starts_(part.size()),
      entries_{first_} {
    std::set<uint64_t> exits;
    sweep(part, [&](uint64_t offset, const isa::Instruction& instruction) {
        starts_[offset - first_] = true;
        if (instruction.flow == isa::Flow::jump && !instruction.target)
            add_indirect_jump(offset, table);
        else if (instruction.target && instruction.flow == isa::Flow::call)
            entries_.push_back(*instruction.target);
        else if (instruction.target && covers(*instruction.target))
            jumps_.push_back({*instruction.target, offset});
        else if (instruction.target)
            exits.insert(*instruction.target);
    });

    // A compiler moves unlikely blocks out to a function of their own, from which they jump back.
    constexpr size_t most_outlying_bytes = 256 << 10;
    size_t outlying_bytes = 0;
    Bytes last;
    for (const uint64_t exit : exits) {
        const Bytes other = table != nullptr ? table->function_at(exit) : Bytes();
        if (other.empty() || other.data() == std::exchange(last, other).data() ||
            (outlying_bytes += other.size()) > most_outlying_bytes)
            continue;
        sweep(other, [&](uint64_t offset, const isa::Instruction& instruction) {
            if (instruction.target && covers(*instruction.target) && !covers(offset))
                jumps_.push_back({*instruction.target, offset});
        });
    }
    std::ranges::sort(jumps_);
    std::ranges::sort(entries_);
}

// Position-independent code jumps through a register, which then shows where it came from. Other
// code jumps through a table at a fixed address.
void CodeGraph::add_indirect_jump(uint64_t offset, const FrameTable* table) {
    constexpr size_t most_cases = 1024, most_tables = 256;
    const auto jump = isa::decode_computation(architecture_, all_.subspan(offset), offset);
    if (!jump)
        return;
    if (const isa::Input& target = jump->operation.first;
        target.source == isa::Input::Source::in_register)
        jump_registers_ |= uint32_t{1} << target.which;
    const isa::MemoryOperand& slot = jump->instruction.operands[0];
    const auto address = static_cast<uint64_t>(slot.displacement);
    if (table == nullptr || slot.base != isa::no_register || slot.index == isa::no_register ||
        jump_tables_.size() == most_tables || std::ranges::count(jump_tables_, address) > 0)
        return;
    jump_tables_.push_back(address);
    for (size_t i = 0; i < most_cases; i++) {
        const std::optional<uint64_t> place = table->offset_of(address + 8 * i);
        const auto target = place && *place < all_.size() && all_.size() - *place >= 8
                                ? table->offset_of(load<uint64_t>(all_.data() + *place, false))
                                : std::nullopt;
        if (!target)
            return;
        if (covers(*target))
            entries_.push_back(*target);
    }
}

bool CodeGraph::has_instruction_at(uint64_t offset) const {
    return covers(offset) && starts_[offset - first_];
}

std::optional<uint64_t> CodeGraph::instruction_before(uint64_t offset) const {
    for (uint64_t back = 1; back <= isa::longest_instruction; back++) {
        if (has_instruction_at(offset - back))
            return offset - back;
    }
    return std::nullopt;
}

std::span<const CodeGraph::Jump> CodeGraph::jumps_to(uint64_t offset) const {
    return {std::ranges::lower_bound(jumps_, offset, {}, &Jump::to),
            std::ranges::upper_bound(jumps_, offset, {}, &Jump::to)};
}

const Step* PlacedCode::at(uint64_t address) {
    if (const auto known = steps_.find(address); known != steps_.end())
        return &known->second;
    if (offset_of(address) >= all_.size())
        return nullptr;
    const auto decoded =
        isa::decode_computation(architecture_, all_.subspan(offset_of(address)), address);
    if (!decoded)
        return nullptr;
    return &steps_.emplace(address, Step{address, decoded->instruction, decoded->operation})
                .first->second;
}

bool PlacedCode::add_predecessors(uint64_t address, std::vector<const Step*>& steps) {
    const uint64_t offset = offset_of(address);
    bool is_complete = graph_.covers(offset) && !graph_.is_entry(offset);
    const std::optional<uint64_t> before =
        graph_.covers(offset) ? graph_.instruction_before(offset) : std::nullopt;
    if (const Step* step = before ? at(origin_ + *before) : nullptr;
        step != nullptr && step->next() == address) {
        const isa::Flow flow = step->instruction.flow;
        if (flow == isa::Flow::ordinary || flow == isa::Flow::conditional_jump)
            steps.push_back(step);
        is_complete &= flow != isa::Flow::call;
    }
    for (const CodeGraph::Jump& jump : graph_.jumps_to(offset)) {
        if (const Step* step = at(origin_ + jump.from))
            steps.push_back(step);
    }
    return is_complete;
}

}  // namespace perfx
