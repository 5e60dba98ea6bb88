// SPDX-License-Identifier: GPL-2.0
#include "accesses/code_graph.h"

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
        if (instruction.reference && instruction.operand_count == 0)
            references_.insert(*instruction.reference);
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
            if (instruction.target && covers(*instruction.target) && !covers(offset) &&
                instruction.flow != isa::Flow::call)
                jumps_.push_back({*instruction.target, offset});
        });
    }

    if (jump_registers_ != 0 || jumps_through_memory_) {
        // arm64's tables have entries of many kinds, and code in memory has no tables at hand.
        has_all_labels_ = table != nullptr && architecture == Architecture::x86_64;
        for (const uint64_t reference : references_) {
            if (covers(reference)) {
                labels_.push_back(reference);
                continue;
            }
            if (table != nullptr)
                add_cases(reference, *table);
        }
        if (table != nullptr)
            add_relocated_labels(*table);
    }
    references_.clear();
    std::ranges::sort(jumps_);
    std::ranges::sort(entries_);
    std::ranges::sort(labels_);
}

void CodeGraph::add_indirect_jump(uint64_t offset, const FrameTable* table) {
    const auto jump = isa::decode_computation(architecture_, all_.subspan(offset), offset);
    if (!jump)
        return;
    const isa::Input& target = jump->operation.first;
    if (target.source == isa::Input::Source::in_register)
        jump_registers_ |= uint32_t{1} << target.which;
    // A jump through one fixed slot is a call of another file's function.
    const isa::MemoryOperand& slot = jump->instruction.operands[0];
    jumps_through_memory_ |= target.source == isa::Input::Source::in_memory && !slot.pc_relative;
    // A table at a fixed address gets the offset that a relative reference to it would have.
    if (const auto own = table != nullptr ? table->address_of(offset) : std::nullopt;
        own && slot.base == isa::no_register && slot.index != isa::no_register)
        references_.insert(offset + static_cast<uint64_t>(slot.displacement) - *own);
}

// A table has addresses, or in position-independent code 32-bit distances from its own start.
// `reference` is where it would be if the file were laid out as memory is.
void CodeGraph::add_cases(uint64_t reference, const FrameTable& table) {
    constexpr size_t most_cases = 4096, most_misses = 8;
    const uint64_t to_address = table.address_of(first_).value_or(first_) - first_;
    const uint64_t place = table.offset_of(reference + to_address).value_or(UINT64_MAX);
    const Bytes content = place < all_.size() ? all_.subspan(place) : Bytes();
    for (const size_t size : {4, 8}) {
        // Some cases are in the function's outlying part.
        for (size_t i = 0, misses = 0;
             i < std::min(content.size() / size, most_cases) && misses < most_misses; i++) {
            const std::byte* entry = content.data() + i * size;
            const uint64_t target =
                size == 8 ? load<uint64_t>(entry, false) - to_address
                          : reference + static_cast<uint64_t>(load<int32_t>(entry, false));
            misses = has_instruction_at(target) ? 0 : misses + 1;
            if (misses == 0)
                labels_.push_back(target);
        }
    }
}

// Some linkers leave a table of labels empty, for the loader to fill.
void CodeGraph::add_relocated_labels(const FrameTable& table) {
    const Section* section = table.file().section(".rela.dyn");
    const Bytes content = section != nullptr ? table.file().content(*section) : Bytes();
    const uint64_t to_address = table.address_of(first_).value_or(first_) - first_;
    for (size_t at = 0; content.size() - at >= sizeof(Elf64_Rela); at += sizeof(Elf64_Rela)) {
        const auto addend =
            load<uint64_t>(content.data() + at + offsetof(Elf64_Rela, r_addend), false);
        if (has_instruction_at(addend - to_address))
            labels_.push_back(addend - to_address);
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
