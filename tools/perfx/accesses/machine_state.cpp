// SPDX-License-Identifier: GPL-2.0
#include "accesses/machine_state.h"

namespace perfx {
namespace {

using Value = std::optional<uint64_t>;
using Arithmetic = isa::Operation::Kind;
using Source = isa::Input::Source;

uint64_t low_bits(uint64_t value, unsigned bits) {
    return bits < 64 ? value & ((uint64_t{1} << bits) - 1) : value;
}

uint64_t computed(Arithmetic kind, uint64_t first, uint64_t second, uint64_t addend) {
    switch (kind) {
    case Arithmetic::add:
        return first + second;
    case Arithmetic::subtract:
        return first - second;
    case Arithmetic::bit_and:
        return first & second;
    case Arithmetic::bit_or:
        return first | second;
    case Arithmetic::bit_xor:
        return first ^ second;
    case Arithmetic::multiply:
        return first * second + addend;
    default:
        return first;
    }
}

bool is_whole_register(const isa::Input& input) {
    return input.source == Source::in_register && input.bits == 64 && input.shift == 0;
}

}  // namespace

// How far an access moves its base.
std::optional<int64_t> MachineState::base_change(const isa::MemoryOperand& operand,
                                                 const Step& step) const {
    if (operand.kind == isa::MemoryOperand::Kind::string && !step.instruction.repeated)
        return stride_of(operand);
    if (operand.writeback == 0 || step.operation.result == operand.base)
        return std::nullopt;
    return operand.writeback;
}

Value MachineState::address_of(const Step& step, size_t which, const Surroundings& around) const {
    isa::MemoryOperand operand = step.instruction.operands[which];
    const isa::Input& bit = step.operation.second;
    if (const Value whole =
            operand.kind == isa::MemoryOperand::Kind::bit_string ? find(bit.which) : std::nullopt) {
        operand.kind = isa::MemoryOperand::Kind::plain;
        operand.displacement +=
            static_cast<int64_t>(bit.value_from(*whole)) >> 3 & -int64_t{operand.width};
    }
    return address_of(operand, around);
}

Value MachineState::address_of(const isa::MemoryOperand& operand,
                               const Surroundings& around) const {
    using enum isa::MemoryOperand::Kind;
    using Extend = isa::MemoryOperand::Extend;
    const Value base = operand.base == isa::no_register ? 0 : find(operand.base);
    const Value index = operand.index == isa::no_register ? 0 : find(operand.index);
    if (!base || !index || operand.kind == gather || operand.kind == bit_string ||
        (operand.kind == scalable && operand.displacement != 0))
        return std::nullopt;
    const isa::Input scaled = {
        .bits = static_cast<uint8_t>(operand.extend == Extend::none ? 64 : 32),
        .shift = operand.shift,
        .is_signed = operand.extend == Extend::signed_32};
    const uint64_t address =
        low_bits(*base + scaled.value_from(*index) + static_cast<uint64_t>(operand.displacement),
                 operand.address_bits);
    // The top byte of a user's address is a tag, which the hardware ignores.
    if (around.architecture == Architecture::arm64)
        return (address >> 55 & 1) == 0 ? low_bits(address, 56) : address | uint64_t{0xff} << 56;
    const Value segment = operand.segment == isa::MemoryOperand::Segment::none
                              ? 0
                              : around.segment_base(operand.segment);
    return segment ? Value(address + *segment) : std::nullopt;
}

Value MachineState::read(uint64_t address, unsigned width, const Surroundings& around) const {
    for (size_t age = 1; age <= std::min(word_count_, words_.size()); age++) {
        const Word& word = words_[(word_count_ - age) % words_.size()];
        if (word.address == address && word.width >= width)
            return word.value;
        if (address - word.address < word.width || word.address - address < width)
            return std::nullopt;
    }
    return has_lost_stores_ ? std::nullopt : around.memory(address, width);
}

void MachineState::remember(const Word& word) {
    has_lost_stores_ |= word_count_ >= words_.size();
    words_[word_count_++ % words_.size()] = word;
}

Value MachineState::value_of(const isa::Input& input, const Step& step,
                             const Surroundings& around) const {
    if (input.source == Source::number)
        return static_cast<uint64_t>(input.number);
    Value whole;
    if (input.source == Source::in_register) {
        whole = find(input.which);
    } else if (input.source == Source::address) {
        whole = address_of(step.operation.address, around);
    } else if (const isa::MemoryOperand& operand = step.instruction.operands[0];
               operand.width > 0 && operand.width <= 8) {
        if (const Value address = address_of(operand, around))
            whole = read(*address, operand.width, around);
    }
    return whole ? Value(input.value_from(*whole)) : std::nullopt;
}

std::optional<bool> MachineState::is_taken(const Step& jump, const Surroundings& around) const {
    const isa::Operation& operation = jump.operation;
    unsigned flags = flags_, known = known_flags_;
    if (operation.kind == Arithmetic::move) {
        const Value tested = value_of(operation.first, jump, around);
        flags = tested == 0 ? isa::flag::zero : 0;
        known = tested ? isa::flag::zero : 0;
    }
    // It is decided if it goes one way for every value of the flags that are unknown.
    std::array<bool, 2> can_go = {};
    for (unsigned some = 0; some <= isa::flag::all; some++) {
        if (((some ^ flags) & known) == 0)
            can_go[operation.taken_with >> some & 1] = true;
    }
    if (operation.taken_with == 0 || can_go[0] == can_go[1])
        return std::nullopt;
    return can_go[1];
}

void MachineState::set_flags(const isa::Operation& operation, uint64_t first, uint64_t second,
                             uint64_t result, Architecture architecture) {
    const auto sign = [&](uint64_t value) { return (value >> (operation.bits - 1) & 1) != 0; };
    first = low_bits(first, operation.bits);
    second = low_bits(second, operation.bits);
    bool carry = false, overflow = false;
    if (operation.kind == Arithmetic::add) {
        carry = result < first;
        overflow = sign(~(first ^ second) & (first ^ result));
    } else if (operation.kind == Arithmetic::subtract) {
        // x86-64 sets the flag for a borrow, and arm64 for none.
        carry = (first < second) == (architecture == Architecture::x86_64);
        overflow = sign((first ^ second) & (first ^ result));
    }
    flags_ = (sign(result) ? isa::flag::negative : 0) | (result == 0 ? isa::flag::zero : 0) |
             (carry ? isa::flag::carry : 0) | (overflow ? isa::flag::overflow : 0);
    known_flags_ = operation.flags == isa::Operation::Flags::set
                       ? isa::flag::all
                       : isa::flag::all & ~isa::flag::carry;
}

void MachineState::advance(const Step& step, const Surroundings& around) {
    const isa::Operation& operation = step.operation;
    if (step.instruction.flow == isa::Flow::call) {
        const RegisterRoles roles = RegisterRoles::of(around.architecture);
        registers_.keep_only(roles.callee_saved | uint64_t{1} << roles.stack_pointer);
        known_flags_ = 0;
        word_count_ = 0;
        return;
    }

    Value result;
    if (operation.flags != isa::Operation::Flags::kept)
        known_flags_ = 0;
    if (operation.kind != Arithmetic::other && step.instruction.flow == isa::Flow::ordinary) {
        const Value first = value_of(operation.first, step, around),
                    second = value_of(operation.second, step, around),
                    addend = value_of(operation.addend, step, around);
        if (first && second && addend) {
            result = low_bits(computed(operation.kind, *first, *second, *addend), operation.bits);
            if (operation.flags >= isa::Operation::Flags::set)
                set_flags(operation, *first, *second, *result, around.architecture);
        }
    }

    std::array<Value, 2> moved_bases;
    for (size_t i = 0; i < step.instruction.operand_count; i++) {
        const isa::MemoryOperand& operand = step.instruction.operands[i];
        const Value address = address_of(step, i, around);
        if (operand.writes && address && operand.width > 0 && !step.instruction.repeated) {
            remember({*address, operand.width, operation.to_memory ? result : std::nullopt});
        } else if (operand.writes) {
            word_count_ = 0;
            has_lost_stores_ = true;
        }
        const Value base = find(operand.base);
        if (const auto change = base_change(operand, step); base && change)
            moved_bases[i] = *base + static_cast<uint64_t>(*change);
    }
    registers_.keep_only(~uint64_t{step.instruction.written});
    for (size_t i = 0; i < moved_bases.size(); i++) {
        if (const Value& base = moved_bases[i])
            registers_.set(step.instruction.operands[i].base, *base);
    }
    if (result && operation.result != isa::no_register)
        registers_.set(operation.result, *result);
}

void MachineState::retreat(const Step& step) {
    const isa::Operation& operation = step.operation;
    const MachineState after = *this;
    registers_.keep_only(~uint64_t{step.instruction.written});
    word_count_ = 0;
    if (operation.flags != isa::Operation::Flags::kept)
        known_flags_ = 0;
    for (const isa::MemoryOperand& operand : step.instruction.accesses()) {
        const Value base = after.find(operand.base);
        if (const auto change = base_change(operand, step); base && change)
            registers_.set(operand.base, *base - static_cast<uint64_t>(*change));
    }

    const Value result = after.find(operation.result);
    if (!result || operation.bits != 64)
        return;
    const isa::Input &first = operation.first, &second = operation.second;
    const bool adds = operation.kind == Arithmetic::add;
    if (operation.kind == Arithmetic::move && is_whole_register(first)) {
        registers_.set(first.which, *result);
    } else if (first.source == Source::address && operation.address.address_bits == 64 &&
               operation.address.index == isa::no_register &&
               operation.address.base != isa::no_register) {
        registers_.set(operation.address.base,
                       *result - static_cast<uint64_t>(operation.address.displacement));
    } else if ((adds || operation.kind == Arithmetic::subtract) && is_whole_register(first)) {
        const Value whole = find(second.which);
        if (second.source != Source::number && !whole)
            return;
        const uint64_t amount =
            whole ? second.value_from(*whole) : static_cast<uint64_t>(second.number);
        registers_.set(first.which, adds ? *result - amount : *result + amount);
    }
}

bool MachineState::merge(const MachineState& other, const Step& step, Value accessed) {
    const isa::Operation& operation = step.operation;
    const bool is_load = operation.kind == Arithmetic::move &&
                         operation.first.source == Source::in_memory &&
                         operation.result != isa::no_register;
    bool agrees = ((flags_ ^ other.flags_) & known_flags_ & other.known_flags_) == 0 ||
                  step.instruction.operand_count > 0;
    for (isa::Register which = 0; which < isa::register_count; which++) {
        const Value theirs = other.find(which), ours = find(which);
        if (!theirs)
            continue;
        // Another thread may have changed the memory that this step read.
        agrees &= !ours || *ours == *theirs ||
                  (which == operation.result && step.instruction.operand_count > 0);
        registers_.set(which, *theirs);
    }
    flags_ = (flags_ & known_flags_ & ~other.known_flags_) | (other.flags_ & other.known_flags_);
    known_flags_ |= other.known_flags_;
    if (const Value loaded = find(operation.result); is_load && accessed && loaded)
        remember({*accessed, operation.first.bits / 8U, loaded});
    return agrees;
}

}  // namespace perfx
