// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/flow_machine.h"

#include <algorithm>
#include <bit>

namespace perfx {
namespace {

using HeldBase = HeldValue::Base;

constexpr size_t most_slots = 96, most_places_at_steps = size_t{1} << 23;
// Each instruction has an origin for its result, and one for each register that it reads first.
constexpr uint32_t origins_per_step = isa::register_count + 1;

// These are bit masks of DWARF's numbers.
constexpr uint32_t x86_preserved = 0xf0c8, arm64_preserved = 0xbff80000;
constexpr uint32_t x86_arguments = 0x336, arm64_arguments = 0x1ff;
constexpr isa::Register result_register = 0, x86_first_argument = 5;

// Compilers call these on their own, so DWARF may not declare them.
constexpr auto never_returning = std::to_array<std::string_view>(
    {"__stack_chk_fail", "_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "__assert_fail", "abort",
     "exit", "_exit", "_ZSt9terminatev", "__clang_call_terminate"});

}  // namespace

HeldValue FlowState::slot(Slot which) const {
    const auto found =
        std::ranges::lower_bound(slots, which, {}, &std::pair<Slot, HeldValue>::first);
    return found != slots.end() && found->first == which ? found->second : HeldValue();
}

bool FlowState::set_slot(Slot which, const HeldValue& value) {
    const auto found =
        std::ranges::lower_bound(slots, which, {}, &std::pair<Slot, HeldValue>::first);
    if (found != slots.end() && found->first == which)
        found->second = value;
    else if (slots.size() < most_slots)
        slots.insert(found, {which, value});
    else
        return false;
    return true;
}

FlowMachine::FlowMachine(const FunctionCode& code, const FunctionFacts& facts,
                         ProgramFacts& program)
    : code_(code),
      facts_(facts),
      program_(program),
      is_x86_(program.architecture == Architecture::x86_64),
      sp_(isa::stack_pointer(program.architecture)),
      places_(code.steps.size()) {
    size_t room = most_places_at_steps;
    for (const VariablePlace& place : facts.places) {
        const size_t first = code.step_from(place.start);
        size_t end = code.step_from(place.end);
        // At a label, an empty range can be about just one of the paths that lead there.
        if (place.start == place.end && first < code.steps.size() &&
            code.steps[first].address == place.start &&
            (!code.steps[first].starts_block || place.start == facts.ranges[0].start))
            end++;
        for (size_t i = first; i < end && room > 0; i++, room--)
            places_[i].push_back(&place);
    }
    for (std::vector<const VariablePlace*>& places : places_)
        std::ranges::stable_sort(places, {}, &VariablePlace::base);
}

FlowState FlowMachine::entry_state() const {
    FlowState state;
    const uint32_t saved = is_x86_ ? x86_preserved : arm64_preserved | 1U << isa::link_register;
    for (size_t i = 0; i < state.registers.size(); i++) {
        if ((saved >> i & 1) != 0)
            state.registers[i] = {HeldBase::saved};
    }
    // On x86-64, the call has pushed its return address.
    state.registers[sp_] = HeldValue::at(HeldBase::stack, is_x86_ ? 0 - uint64_t{8} : 0);
    return state;
}

bool FlowMachine::run(const CodeBlock& block, FlowState& state, std::vector<FlowAccess>* found) {
    state_ = &state;
    bool goes_on = true;
    for (at_ = block.first; at_ < block.end; at_++) {
        // Once the stack pointer is aligned or moved by alloca(), it starts a frame of its own.
        if (HeldValue& sp = state.registers[sp_]; !sp.is(HeldBase::stack) || sp.stride != 0)
            sp = HeldValue::at(HeldBase::stack, 0, unknown().origin);
        // What follows such a call is a landing pad or the case of a switch.
        if (!run_step(found)) {
            state = {};
            goes_on = false;
        }
    }
    state_ = nullptr;
    return goes_on;
}

HeldValue FlowMachine::unknown() const {
    return {.origin = static_cast<uint32_t>(at_ + 1) * origins_per_step};
}

// An unknown number gets an origin here, so that its copies and multiples are known as such.
HeldValue FlowMachine::read(isa::Register which) {
    if (which >= isa::register_count)
        return HeldValue::constant(0);
    HeldValue& value = state_->registers[which];
    if (value.is(HeldBase::number) && value.origin == 0 && value.stride != 0)
        value.origin = unknown().origin + 1 + which;
    return value;
}

void FlowMachine::apply_claims() {
    const Claims all = places_[at_];
    for (size_t first = 0, end = 0; first < all.size(); first = end) {
        const isa::Register which = all[first]->base;
        while (end < all.size() && all[end]->base == which)
            end++;
        if (which >= (is_x86_ ? 16 : isa::register_count))
            break;
        const HeldValue before = state_->registers[which];
        // A variable that lies at a register's address is in the frame, or was passed by reference.
        // The frame pointer's variables have their range from before it is set.
        const auto is_in_memory = [](const VariablePlace* place) { return place->size != 0; };
        const Claims claims = all.subspan(first, end - first);
        if (std::ranges::any_of(claims, is_in_memory) &&
            (before.is(HeldBase::stack) || which == isa::frame_pointer(program_.architecture)))
            continue;
        if (which == sp_)
            continue;
        const HeldValue after = with_claims(before, claims);
        state_->registers[which] = after;
        if (!before.is(HeldBase::number) || before.origin == 0 || before.stride != 1 ||
            !after.is(HeldBase::object))
            continue;
        const auto share = [&](HeldValue& copy) {
            if (copy.is(HeldBase::number) && copy.origin == before.origin && copy.stride == 1)
                copy = after.plus(copy.offset - before.offset);
        };
        std::ranges::for_each(state_->registers, share);
        for (auto& [slot, value] : state_->slots)
            share(value);
    }
}

HeldValue FlowMachine::number(uint64_t value) const {
    return program_.linkage.is_fixed_address(value) ? HeldValue::at(HeldBase::global, value)
                                                    : HeldValue::constant(value);
}

HeldValue FlowMachine::add(const HeldValue& one, const HeldValue& other) {
    if (other.is(HeldBase::global) && !one.is(HeldBase::global))
        return add(other, one);
    if (!one.is(HeldBase::global) || one.stride != 0)
        return sum_of(one, other);
    // Without PIE, a large constant can look like an address.
    if (other.is_address() && program_.linkage.is_fixed_address(one.offset))
        return other.plus(one.offset);
    // An index is added to the start of its array, and any constant only then. On arm64 the start
    // can be that of a whole section.
    HeldValue base = one;
    if (const auto array = is_x86_ && other.stride != 0 ? variable_at(one) : std::nullopt;
        array && array->start == one.offset && array->type->is(DataType::Kind::array)) {
        base.type = array->type;
        base.start = array->start;
    }
    return sum_of(base, other);
}

HeldValue FlowMachine::address_of(const isa::MemoryOperand& operand) {
    using Operand = isa::MemoryOperand;
    const auto displacement = static_cast<uint64_t>(operand.displacement);
    if (operand.pc_relative)
        return HeldValue::at(HeldBase::global, displacement);
    HeldValue index = read(operand.index);
    if (operand.kind == Operand::Kind::gather ||
        (operand.extend != Operand::Extend::none && !index.is(HeldBase::number)))
        index = {};
    HeldValue address = add(read(operand.base), index.times(uint64_t{1} << operand.shift));
    // SVE's displacement counts vectors, whose size is a multiple of 16.
    if (operand.kind == Operand::Kind::scalable)
        return displacement == 0 ? address : sum_of(address, {.stride = 16});
    if (operand.segment == Operand::Segment::fs)
        return sum_of(HeldValue::at(HeldBase::thread, program_.linkage.thread_pointer()), address)
            .plus(displacement);
    // The kernel's per-CPU variables have their offsets as addresses.
    if (operand.segment == Operand::Segment::gs && address.is_constant())
        return HeldValue::at(HeldBase::global, address.offset + displacement);
    return address.is(HeldBase::number) ? add(address, number(displacement))
                                        : address.plus(displacement);
}

HeldValue FlowMachine::value_of(const isa::Input& input) {
    using enum isa::Input::Source;
    HeldValue whole;
    if (input.source == isa::Input::Source::number) {
        const auto value = static_cast<uint64_t>(input.number);
        return step().instruction.reference == value && step().instruction.operand_count == 0
                   ? HeldValue::at(HeldBase::global, value)
                   : this->number(value);
    }
    if (input.source == address)
        return address_of(step().operation.address);
    if (input.source == in_register)
        whole = read(input.which);
    else if (input.bits == 64 && step().instruction.operand_count > 0)
        whole = load(address_of(step().instruction.operands[0]));
    if (whole.is_constant())
        return HeldValue::constant(input.value_from(whole.offset));
    // An index of 32 bits is taken not to overflow.
    if (input.low != 0 || (input.bits < 64 && (input.bits < 32 || !whole.is(HeldBase::number))))
        whole = {};
    return whole.times(uint64_t{1} << (input.shift & 63));
}

HeldValue FlowMachine::result_of(const isa::Operation& operation) {
    using Kind = isa::Operation::Kind;
    if (operation.kind == Kind::other || operation.kind == Kind::bit_or ||
        operation.kind == Kind::bit_xor) {
        const bool clears = operation.kind == Kind::bit_xor &&
                            operation.first.source == isa::Input::Source::number &&
                            operation.second.source == isa::Input::Source::number;
        return clears ? HeldValue::constant(
                            static_cast<uint64_t>(operation.first.number ^ operation.second.number))
                      : HeldValue();
    }
    const HeldValue first = value_of(operation.first), second = value_of(operation.second);
    if (operation.kind == Kind::move)
        return first;
    if (operation.kind == Kind::add)
        return add(first, second);
    if (operation.kind == Kind::subtract)
        return difference_of(first, second);
    if (operation.kind == Kind::bit_and)
        return {.stride = second.is_constant() ? second.offset & (0 - second.offset) : 1};
    const HeldValue product = second.is_constant()  ? first.times(second.offset)
                              : first.is_constant() ? second.times(first.offset)
                                                    : HeldValue();
    return add(value_of(operation.addend), product);
}

HeldValue FlowMachine::load_from_got(uint64_t address) {
    const GotEntry* entry = program_.linkage.got_entry(address);
    if (entry == nullptr)
        return {};
    if (entry->name == "__stack_chk_guard")
        return HeldValue::at(HeldBase::canary, 1);
    if (entry->kind == GotEntry::Kind::address)
        return HeldValue::at(HeldBase::global, entry->value);
    if (entry->kind == GotEntry::Kind::thread_offset)
        return HeldValue::constant(entry->value - program_.linkage.thread_pointer());
    return HeldValue::pointer_to(
        entry->kind == GotEntry::Kind::import ? program_.type_of_import(entry->name) : nullptr);
}

HeldValue FlowMachine::load(const HeldValue& address) {
    const bool is_exact = address.stride == 0;
    if (is_canary(address))
        return {HeldBase::canary};
    if (address.is(HeldBase::global) && is_exact && program_.linkage.is_in_got(address.offset))
        return load_from_got(address.offset);
    // On x86-64, the first word of a thread's control block points to itself.
    if (is_x86_ && address.is(HeldBase::thread) && is_exact &&
        address.offset == program_.linkage.thread_pointer())
        return HeldValue::at(HeldBase::thread, address.offset);
    const TypeOffset place = place_of(address, 8).place;
    const DataType* declared =
        place.type != nullptr ? target_at(*place.type, place.offset, program_.types) : nullptr;
    // A callee can change the members of a struct on the stack, so only their types count.
    if (!address.is(HeldBase::stack) || !is_exact ||
        (declared != nullptr && !place.type->is(DataType::Kind::pointer)))
        return HeldValue::pointer_to(declared);
    return with_declared_type(state_->slot({address.origin, address.offset}), declared);
}

void FlowMachine::store(const HeldValue& address, unsigned width, const HeldValue& value) {
    if (!address.is(HeldBase::stack) || address.stride != 0)
        return;
    std::erase_if(state_->slots, [&](const auto& slot) {
        return slot.first.first == address.origin &&
               slot.first.second + 7 - address.offset < std::max(width, 1U) + uint64_t{7};
    });
    // A counter in memory can change through a pointer to it, so no constant is kept.
    if (width == 8 && !value.is_constant() && value != HeldValue())
        state_->set_slot({address.origin, address.offset}, value);
}

HeldValue FlowMachine::copied_by(const RegisterCopy& copy) {
    const HeldValue base = read(copy.base).plus(static_cast<uint64_t>(copy.offset));
    if (copy.kind == RegisterCopy::Kind::load)
        return load(base);
    if (copy.kind == RegisterCopy::Kind::thread_pointer)
        return HeldValue::at(HeldBase::thread, program_.linkage.thread_pointer());
    if (copy.kind != RegisterCopy::Kind::choice)
        return base;
    return joined(read(copy.other), copy.base != isa::no_register
                                        ? base
                                        : load(address_of(step().instruction.operands[0])));
}

const FlowMachine::Callee& FlowMachine::callee() {
    const auto [entry, is_new] = callees_.try_emplace(at_);
    Callee& made = entry->second;
    if (!is_new)
        return made;
    const isa::Instruction& one = step().instruction;
    const GotEntry* linked = one.reference ? program_.linkage.got_entry(*one.reference) : nullptr;
    const std::string_view name = one.target          ? program_.name_at(*one.target)
                                  : linked != nullptr ? linked->name
                                                      : "";
    const auto listed = facts_.callees.find(step().end());
    const std::optional<Dwarf_Die> die = listed != facts_.callees.end() ? listed->second
                                         : one.target ? program_.index.function_at(*one.target)
                                                      : std::nullopt;
    made.finds_thread_variable = name == "__tls_get_addr";
    made.returns = std::ranges::count(never_returning, name) == 0 &&
                   !(die && dies::attribute_of(*die, DW_AT_noreturn));
    // A larger result comes in several registers or in memory.
    if (const DataType* type = die ? &program_.types.of_thing(*die) : nullptr;
        type != nullptr && type->is(DataType::Kind::pointer))
        made.result = target_at(*type, 0, program_.types);
    return made;
}

bool FlowMachine::call() {
    const Callee& called = callee();
    HeldValue result = HeldValue::pointer_to(called.result);
    if (const HeldValue target = result_of(step().operation);
        called.result == nullptr && target.type != nullptr)
        result = HeldValue::pointer_to(
            target_at(program_.types.result_of(*target.type), 0, program_.types));

    const HeldValue argument =
        read(called.finds_thread_variable && is_x86_ ? x86_first_argument : result_register);
    const GotEntry* entry =
        argument.is(HeldBase::global) ? program_.linkage.got_entry(argument.offset) : nullptr;
    if (entry != nullptr && entry->kind == GotEntry::Kind::descriptor) {
        // The function of a descriptor preserves every other register.
        state_->registers[result_register] =
            HeldValue::constant(entry->value - program_.linkage.thread_pointer());
        return true;
    }
    if (entry != nullptr && entry->kind == GotEntry::Kind::thread_module)
        result = HeldValue::at(HeldBase::thread, entry->value);

    for (isa::Register i = 0; i < isa::register_count; i++) {
        HeldValue& value = state_->registers[i];
        // The callee can write through an argument that points into the frame.
        if (((is_x86_ ? x86_arguments : arm64_arguments) >> i & 1) != 0)
            store(value, 32, {});
        if (((is_x86_ ? x86_preserved : arm64_preserved) >> i & 1) == 0)
            value = {};
    }
    state_->registers[result_register] = result;
    return called.returns;
}

bool FlowMachine::run_step(std::vector<FlowAccess>* found) {
    const isa::Instruction& one = step().instruction;
    const isa::Operation& operation = step().operation;
    apply_claims();
    for (const isa::MemoryOperand& operand : one.accesses()) {
        if (found != nullptr)
            found->push_back(type_access(operand));
    }
    if (one.flow != isa::Flow::ordinary)
        return one.flow != isa::Flow::call || call();

    // All inputs are from before the instruction, so the registers change last.
    std::array<std::pair<isa::Register, HeldValue>, 6> changes;
    size_t count = 0;
    HeldValue result = operation.result != isa::no_register || operation.to_memory
                           ? result_of(operation)
                           : HeldValue();
    if (operation.bits < 64 && !result.is(HeldBase::number) && !result.is(HeldBase::global))
        result = {};
    for (const isa::MemoryOperand& operand : one.accesses()) {
        if (operand.writes)
            store(address_of(operand), operand.width, operation.to_memory ? result : HeldValue());
        if (operand.writeback != 0)
            changes.at(count++) = {
                operand.base, read(operand.base).plus(static_cast<uint64_t>(operand.writeback))};
    }
    for (const RegisterCopy& copy : step().copies) {
        if (copy.kind == RegisterCopy::Kind::store)
            store(read(copy.base).plus(static_cast<uint64_t>(copy.offset)), 8, read(copy.value));
        else
            changes.at(count++) = {copy.value, copied_by(copy)};
    }
    changes.at(count++) = {operation.result, result};
    for (uint32_t left = one.written; left != 0; left &= left - 1)
        state_->registers[static_cast<size_t>(std::countr_zero(left))] = {};
    for (const auto& [which, value] : std::span(changes).first(count)) {
        if (which < isa::register_count)
            state_->registers[which] = value;
    }
    return true;
}

}  // namespace perfx
