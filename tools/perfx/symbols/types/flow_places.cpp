// SPDX-License-Identifier: GPL-2.0
// The part of FlowMachine that says which type and offset an address has.
#include "symbols/types/flow_machine.h"

namespace perfx {
namespace {

using PlaceBase = HeldValue::Base;

FlowAccess found_at(const std::optional<TypeOffset>& place) {
    return place ? FlowAccess{Typing::by_code, *place} : FlowAccess{Typing::bad_offset};
}

// A variable is one object, so an index must stay inside it. The code of a[i - 1] starts in
// whatever lies before the array, which an index into its second half gives away.
FlowAccess found_in_variable(const DataType& type, uint64_t offset, uint64_t stride,
                             unsigned width) {
    if (stride != 0 &&
        (stride >= type.size || (type.element != nullptr && offset >= type.size / 2)))
        return {Typing::bad_offset};
    // The compiler may set several variables with one store.
    const bool is_scalar = !type.is(DataType::Kind::record) && !type.is(DataType::Kind::array);
    if (is_scalar && stride != 0)
        return {Typing::bad_offset};
    return found_at(place_in(type, offset, stride, is_scalar ? 1 : width));
}

}  // namespace

bool FlowMachine::is_canary(const HeldValue& address) const {
    constexpr uint64_t x86_offset = 0x28;
    if (address.stride != 0)
        return false;
    if (is_x86_)
        return address.is(PlaceBase::thread) &&
               address.offset == program_.linkage.thread_pointer() + x86_offset;
    // The GOT's entry for the canary gives that base with the offset 1.
    return address.is(PlaceBase::canary) ||
           (address.is(PlaceBase::global) &&
            program_.name_at(address.offset) == "__stack_chk_guard");
}

std::optional<TypedVariable> FlowMachine::variable_at(const HeldValue& address) {
    return program_.variable_for(step().address, address.offset, address.is(PlaceBase::thread));
}

// Variables in one slot agree if one lies inside the other, as a parameter can in its argument.
FlowAccess FlowMachine::place_on_stack(const HeldValue& address, unsigned width,
                                       size_t index) const {
    const DataType* type = nullptr;
    uint64_t offset = 0;
    for (const VariablePlace* place : places_[index]) {
        if (place->size == 0)
            continue;
        const HeldValue base = place->base == VariablePlace::frame_address
                                   ? HeldValue::at(PlaceBase::stack, 0)
                                   : state_->registers[place->base];
        const uint64_t own = address.offset - base.offset - place->offset;
        if (!base.is(PlaceBase::stack) || base.origin != address.origin ||
            own - place->first >= place->size ||
            (type != nullptr && holds_type(*type, offset - own, *place->type)))
            continue;
        if (type != nullptr && !holds_type(*place->type, own - offset, *type))
            return {Typing::conflict};
        type = place->type;
        offset = own;
    }
    return type != nullptr ? found_in_variable(*type, offset, address.step(), width)
                           : FlowAccess{Typing::stack_temporary};
}

FlowAccess FlowMachine::place_of(const HeldValue& address, unsigned width) {
    if (!address.is_address())
        return {address.is(PlaceBase::conflict) ? Typing::conflict : Typing::no_variable};
    const auto by_type = [&] {
        return found_at(place_in(*address.type, address.offset_in_type(), address.step(), width));
    };
    if (address.is(PlaceBase::object) ||
        (address.type != nullptr && address.type->is(DataType::Kind::array) && address.stride != 0))
        return by_type();
    FlowAccess found;
    if (address.is(PlaceBase::stack))
        found = place_on_stack(address, width, at_);
    else if (const auto variable = variable_at(address))
        found = found_in_variable(*variable->type, address.offset - variable->start, address.step(),
                                  width);
    // A buffer of bytes can be the storage of anything.
    if (address.type == nullptr || (found.place.type != nullptr && !found.place.type->is_bytes()))
        return found;
    const FlowAccess hinted = by_type();
    return hinted.place.type != nullptr &&
                   (found.place.type == nullptr || !hinted.place.type->is_bytes())
               ? hinted
               : found;
}

// Optimized code often has only a variable that is computed from the base register, such as the
// value in a container's node.
FlowAccess FlowMachine::place_by_claims(const isa::MemoryOperand& operand, FlowAccess found) const {
    // Only a scaled register is surely the index, and not the base.
    const uint64_t stride = operand.index != isa::no_register ? uint64_t{1} << operand.shift : 0;
    if (stride == 1 || operand.segment != isa::MemoryOperand::Segment::none ||
        found.typing == Typing::conflict)
        return found;
    const bool is_in_bytes =
        found.place.type != nullptr && field_at(found.place, operand.width).type->is_bytes();
    if (found.place.type != nullptr && !is_in_bytes)
        return found;
    // A compiler may fold a field's offset into the index.
    const HeldValue index =
        operand.index < isa::register_count ? state_->registers[operand.index] : HeldValue();
    const uint64_t displacement = static_cast<uint64_t>(operand.displacement) +
                                  (index.is(PlaceBase::number) ? index.offset * stride : 0);
    const DataType* best = nullptr;
    for (const VariablePlace* place : places_[at_]) {
        const uint64_t offset = displacement - place->offset;
        if (place->base != operand.base || place->size != 0 || offset >= place->type->size ||
            (best != nullptr && best->size >= place->type->size))
            continue;
        const auto own = place_in(*place->type, offset, stride, operand.width);
        if (own && !(is_in_bytes && field_at(*own, operand.width).type->is_bytes())) {
            best = place->type;
            found = found_at(own);
        }
    }
    return found;
}

// arm64 has no push or pop, and saves its registers with plain loads and stores.
bool FlowMachine::keeps_frame(const isa::MemoryOperand& operand, const HeldValue& address) {
    if (operand.kind == isa::MemoryOperand::Kind::stack ||
        (operand.base == sp_ && operand.writeback != 0))
        return true;
    if (!address.is(PlaceBase::stack) || address.stride != 0)
        return false;
    if (!operand.writes)
        return state_->slot({address.origin, address.offset}).is(PlaceBase::saved);
    const isa::Input& input = step().operation.first;
    const isa::Register stored = !step().copies.empty() ? step().copies[0].value : input.which;
    return read(stored).is(PlaceBase::saved);
}

FlowAccess FlowMachine::type_access(const isa::MemoryOperand& operand) {
    const HeldValue address = address_of(operand);
    const bool is_slot = address.is(PlaceBase::stack) && address.stride == 0;
    const HeldValue moved = operand.writes ? read(step().operation.first.which)
                            : is_slot      ? state_->slot({address.origin, address.offset})
                                           : HeldValue();
    FlowAccess found;
    if (keeps_frame(operand, address)) {
        found = {Typing::stack_operation};
    } else if (is_canary(address) || (is_slot && moved == HeldValue{PlaceBase::canary})) {
        found = {Typing::stack_canary};
    } else {
        found = place_by_claims(operand, place_of(address, operand.width));
        // A variable is in its slot only after the store that puts it there.
        if (found.typing == Typing::stack_temporary && operand.writes && at_ + 1 < places_.size())
            found = place_on_stack(address, operand.width, at_ + 1);
        // Before Linux 6.15, the x86-64 kernel has its canary at a fixed per-CPU offset.
        if (operand.segment == isa::MemoryOperand::Segment::gs &&
            address == HeldValue::at(PlaceBase::global, 0x28))
            found = {Typing::stack_canary};
    }
    if (found.typing == Typing::stack_temporary && operand.width == 8 &&
        step().operation.kind == isa::Operation::Kind::move && moved.is(PlaceBase::object) &&
        moved.offset == 0)
        found.pointer = &program_.types.pointer_to(*moved.type);
    found.width = operand.width;
    found.reads = operand.reads;
    found.writes = operand.writes;
    found.is_at_slot = is_slot;
    found.slot = {address.origin, address.offset};
    return found;
}

}  // namespace perfx
