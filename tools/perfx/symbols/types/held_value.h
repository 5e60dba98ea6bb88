// SPDX-License-Identifier: GPL-2.0
// What is known of the value in a register or a stack slot, and how arithmetic changes that.
#pragma once

#include "symbols/types/data_type.h"

namespace perfx {

// The value is `base + offset + N * stride`, for some unknown N. All sums wrap around. A number of
// which nothing is known has the stride 1, and a constant has 0.
struct HeldValue {
    enum class Base : uint8_t {
        number,
        object,    // It is the start of an object of `type`, which can be anywhere.
        global,    // The offset is an ELF address.
        thread,    // The offset is among the binary's thread-local variables.
        stack,     // It is the stack pointer of the frame `origin`; 0 is the CFA.
        saved,     // It is what the caller had in a register that must be preserved.
        canary,    // It is the stack protector's word.
        conflict,  // Two paths or two variables disagree about it.
    };

    Base base = Base::number;
    // Numbers with the same origin, other than 0, have the same N. So x + 2x is known to be 3x.
    uint32_t origin = 0;
    uint64_t offset = 0;
    uint64_t stride = 1;
    // An object of this type starts at the offset `start`. With the bases global, thread and stack
    // this is optional, and serves where no variable is found.
    const DataType* type = nullptr;
    uint64_t start = 0;

    static HeldValue constant(uint64_t number) { return {.offset = number, .stride = 0}; }
    static HeldValue at(Base base, uint64_t offset, uint32_t origin = 0) {
        return {base, origin, offset, 0};
    }
    // Null gives an unknown number. An array of records of unknown length gives any of its
    // elements.
    static HeldValue pointer_to(const DataType* type, uint64_t offset = 0) {
        if (type != nullptr && type->size == 0 && type->element != nullptr &&
            type->element->is(DataType::Kind::record))
            return {Base::object, 0, offset, type->element->size, type->element};
        return type != nullptr ? HeldValue{Base::object, 0, offset, 0, type} : HeldValue();
    }

    bool is(Base which) const { return base == which; }
    bool is_address() const { return base >= Base::object && base <= Base::stack; }
    bool is_constant() const { return is(Base::number) && stride == 0; }
    uint64_t offset_in_type() const { return offset - start; }
    // The stride without its sign.
    uint64_t step() const { return static_cast<int64_t>(stride) < 0 ? 0 - stride : stride; }

    HeldValue plus(uint64_t number) const;
    HeldValue times(uint64_t factor) const;

    bool operator==(const HeldValue&) const = default;
};

HeldValue sum_of(const HeldValue& one, const HeldValue& other);
HeldValue difference_of(const HeldValue& one, const HeldValue& other);

// What holds where two paths meet. `known` is from the paths that came first, so a loop's pointer
// keeps the offset with which it started. A path that knows nothing is no evidence against a
// pointer to the start of an object.
HeldValue joined(const HeldValue& known, const HeldValue& other);

// Whether the address leads to an `inner`, inside the type that the value has.
bool leads_to(const HeldValue& address, const DataType& inner);

}  // namespace perfx
