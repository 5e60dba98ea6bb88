// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/function_code.h"

#include <algorithm>

#include "isa/effects.h"

namespace perfx {
namespace {

// These are push, pop, leave, and arm64's pairs.
void add_frame_copies(Architecture architecture, Bytes code, CodeStep& step) {
    isa::Effects effects;
    (architecture == Architecture::x86_64 ? isa::decode_x86 : isa::decode_arm64)(code, step.address,
                                                                                 &effects);
    for (const isa::Effect& effect : std::span(effects.list).first(effects.count)) {
        using enum RegisterCopy::Kind;
        if (effect.index == isa::no_register && effect.base != isa::no_register)
            step.copies.push_back({effect.kind == isa::Effect::Kind::load  ? load
                                   : effect.kind == isa::Effect::Kind::add ? add
                                                                           : store,
                                   effect.value, effect.base, isa::no_register, effect.offset});
    }
}

// This is cmov of 64 bits: REX.W, 0x0f, 0x40 to 0x4f, and ModRM.
void add_x86_choice(Bytes code, CodeStep& step) {
    constexpr std::array<isa::Register, 16> numbers = {0, 2, 1,  3,  7,  6,  4,  5,
                                                       8, 9, 10, 11, 12, 13, 14, 15};
    const auto at = [&](size_t i) { return std::to_integer<unsigned>(code[i]); };
    if (step.instruction.length < 4 || (at(0) & 0xf8) != 0x48 || at(1) != 0x0f || at(2) >> 4 != 4)
        return;
    const isa::Register to = numbers[(at(0) & 4) * 2 + (at(3) >> 3 & 7)];
    step.copies.push_back(
        {RegisterCopy::Kind::choice, to,
         at(3) >> 6 == 3 ? numbers[(at(0) & 1) * 8 + (at(3) & 7)] : isa::no_register, to});
}

// These are csel of 64 bits, and mrs of TPIDR_EL0.
void add_arm64_copy(uint32_t word, CodeStep& step) {
    const auto field = [&](unsigned low) { return static_cast<isa::Register>(word >> low & 31); };
    constexpr isa::Register zero = 31;
    if (field(0) == zero)
        return;
    if ((word & 0xffffffe0) == 0xd53bd040)
        step.copies.push_back({RegisterCopy::Kind::thread_pointer, field(0)});
    else if ((word & 0xffe00c00) == 0x9a800000 && (field(5) != zero || field(16) != zero))
        step.copies.push_back({RegisterCopy::Kind::choice, field(0),
                               field(field(5) != zero ? 5 : 16),
                               field(field(16) != zero ? 16 : 5)});
}

CodeStep decode_step(Architecture architecture, Bytes code, uint64_t address) {
    const auto decoded = isa::decode_computation(architecture, code, address);
    CodeStep step = {decoded.value_or(isa::Computation()), address};
    if (!decoded) {
        step.instruction.length = architecture == Architecture::arm64 ? 4 : 1;
        step.instruction.flow = isa::Flow::trap;
    }
    if (step.operation.kind != isa::Operation::Kind::other ||
        step.instruction.flow != isa::Flow::ordinary)
        return step;
    if (step.instruction.operand_count > 0)
        add_frame_copies(architecture, code, step);
    if (architecture == Architecture::x86_64)
        add_x86_choice(code, step);
    else
        add_arm64_copy(isa::arm64_word(code), step);
    return step;
}

bool is_padding(const CodeStep& step) {
    const isa::Instruction& one = step.instruction;
    return one.flow == isa::Flow::ordinary && one.written == 0 && one.operand_count == 0 &&
           step.operation.flags == isa::Operation::Flags::kept;
}

}  // namespace

FunctionCode::FunctionCode(Architecture architecture, std::vector<CodePiece> pieces) {
    std::ranges::stable_sort(pieces, {}, &CodePiece::address);
    for (const CodePiece& piece : pieces) {
        if ((!steps.empty() && piece.address < steps.back().end()) ||
            piece.address > UINT64_MAX - piece.bytes.size() - isa::longest_instruction)
            continue;
        for (size_t at = 0; at < piece.bytes.size(); at += steps.back().instruction.length) {
            steps.push_back(
                decode_step(architecture, bytes_of(piece.bytes).subspan(at), piece.address + at));
            steps.back().starts_block = at == 0;
        }
    }
    cut_into_blocks();
    find_orphans();
}

size_t FunctionCode::step_from(uint64_t address) const {
    return static_cast<size_t>(std::ranges::lower_bound(steps, address, {}, &CodeStep::address) -
                               steps.begin());
}

std::optional<size_t> FunctionCode::block_at(uint64_t address) const {
    const auto start_of = [&](const CodeBlock& block) { return steps[block.first].address; };
    const auto found = std::ranges::lower_bound(blocks, address, {}, start_of);
    if (found == blocks.end() || start_of(*found) != address)
        return std::nullopt;
    return static_cast<size_t>(found - blocks.begin());
}

void FunctionCode::cut_into_blocks() {
    using enum isa::Flow;
    for (size_t i = 0; i < steps.size(); i++) {
        const isa::Instruction& one = steps[i].instruction;
        if (one.flow == ordinary || one.flow == call)
            continue;
        if (i + 1 < steps.size())
            steps[i + 1].starts_block = true;
        if (const size_t to = one.target ? step_from(*one.target) : steps.size();
            to < steps.size() && steps[to].address == one.target)
            steps[to].starts_block = true;
    }
    for (size_t i = 0; i < steps.size(); i++) {
        if (steps[i].starts_block)
            blocks.push_back({i, i});
        blocks.back().end = i + 1;
    }
    for (CodeBlock& block : blocks) {
        const CodeStep& last = steps[block.end - 1];
        const isa::Flow flow = last.instruction.flow;
        if (flow == ordinary || flow == call || flow == conditional_jump)
            block.next = block_at(last.end());
        if (flow != call && last.instruction.target)
            block.target = block_at(*last.instruction.target);
    }
}

// The padding before an aligned label never runs, and is no path to that label.
void FunctionCode::find_orphans() {
    std::vector<bool> is_reached(blocks.size());
    for (const CodeBlock& block : blocks) {
        if (block.target)
            is_reached[*block.target] = true;
    }
    for (size_t i = 0; i < blocks.size(); i++) {
        CodeBlock& block = blocks[i];
        const bool only_pads = std::ranges::all_of(
            std::span(steps).subspan(block.first, block.end - block.first), is_padding);
        block.is_orphan = !is_reached[i] && !only_pads;
        if (block.next && (is_reached[i] || !only_pads))
            is_reached[*block.next] = true;
    }
}

}  // namespace perfx
