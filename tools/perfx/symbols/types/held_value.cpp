// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/held_value.h"

#include <numeric>

namespace perfx {
namespace {

using ValueBase = HeldValue::Base;

constexpr HeldValue conflicting = {ValueBase::conflict};

uint64_t distance_of(uint64_t one, uint64_t other) {
    return std::min(one - other, other - one);
}

// It forgets where the object is, and keeps its type.
HeldValue as_object(const HeldValue& value) {
    return {ValueBase::object, 0, value.offset_in_type(), value.stride, value.type};
}

HeldValue widened(HeldValue known, const HeldValue& other) {
    if (known.offset == other.offset && known.stride == other.stride &&
        known.origin == other.origin)
        return known;
    known.stride =
        std::gcd(std::gcd(known.step(), other.step()), distance_of(known.offset, other.offset));
    known.origin = known.is(ValueBase::number) ? 0 : known.origin;
    return known;
}

// Two pointers into different objects still agree on a part that both lead to.
HeldValue joined_objects(const HeldValue& known, const HeldValue& other) {
    if (is_same_type(*known.type, *other.type))
        return widened(known, other);
    if (holds_type(*other.type, other.offset - known.offset, *known.type))
        return widened(known, {ValueBase::object, 0, known.offset, other.stride});
    if (holds_type(*known.type, known.offset - other.offset, *other.type))
        return widened(other, {ValueBase::object, 0, other.offset, known.stride});
    return conflicting;
}

bool is_plain_pointer(const HeldValue& value) {
    return value.is(ValueBase::object) && value.offset == 0;
}

}  // namespace

HeldValue HeldValue::plus(uint64_t number) const {
    if (number != 0 && (is(Base::saved) || is(Base::canary)))
        return {};
    HeldValue sum = *this;
    sum.offset += is(Base::conflict) ? 0 : number;
    return sum;
}

HeldValue HeldValue::times(uint64_t factor) const {
    if (factor == 1)
        return *this;
    if (!is(Base::number))
        return {.stride = factor};
    return {Base::number, origin, offset * factor, stride * factor};
}

HeldValue sum_of(const HeldValue& one, const HeldValue& other) {
    if (one.is_constant() || other.is_constant())
        return one.is_constant() ? other.plus(one.offset) : one.plus(other.offset);
    if (one.is(ValueBase::conflict) || other.is(ValueBase::conflict) ||
        (one.is_address() && other.is_address()))
        return conflicting;
    if (other.is_address())
        return sum_of(other, one);
    if (!other.is(ValueBase::number))
        return sum_of(one, {});
    HeldValue sum = one.is_address() || one.is(ValueBase::number) ? one : HeldValue();
    sum.offset += other.offset;
    if (sum.is(ValueBase::number) && sum.origin == other.origin && sum.origin != 0) {
        sum.stride += other.stride;
        return sum;
    }
    sum.stride = std::gcd(sum.step(), other.step());
    sum.origin = sum.is(ValueBase::number) ? 0 : sum.origin;
    return sum;
}

HeldValue difference_of(const HeldValue& one, const HeldValue& other) {
    if (!other.is_address())
        return other.is(ValueBase::conflict) ? other : sum_of(one, other.times(0 - uint64_t{1}));
    // Compilers walk two arrays with one pointer and their distance. So a distance that can lead
    // to another type must not pass for an index.
    if (one.type == nullptr || other.type == nullptr || !is_same_type(*one.type, *other.type))
        return one.base == other.base && one.type == other.type && one.stride == 0 &&
                       other.stride == 0
                   ? HeldValue::constant(one.offset - other.offset)
                   : conflicting;
    return {.offset = one.offset_in_type() - other.offset_in_type(),
            .stride = std::gcd(std::gcd(one.step(), other.step()),
                               std::max<uint64_t>(one.type->size, 1))};
}

HeldValue joined(const HeldValue& known, const HeldValue& other) {
    if (known == other || known.is(ValueBase::conflict))
        return known;
    if (other.is(ValueBase::conflict))
        return other;
    if (!known.is_address() && !other.is_address())
        return known.is(ValueBase::number) && other.is(ValueBase::number) ? widened(known, other)
                                                                          : HeldValue();
    if (!known.is_address() || !other.is_address()) {
        const HeldValue& address = known.is_address() ? known : other;
        const HeldValue& number = known.is_address() ? other : known;
        if (number == HeldValue::constant(0))
            return address;
        return address.type != nullptr && is_plain_pointer(as_object(address)) ? as_object(address)
                                                                               : conflicting;
    }
    if (known.base == other.base && known.origin == other.origin && !known.is(ValueBase::object)) {
        // Two variables of one type are no array.
        if (known.type != nullptr && known.type == other.type && known.start != other.start)
            return joined_objects(as_object(known), as_object(other));
        return widened(known, other);
    }
    if (known.type == nullptr || other.type == nullptr)
        return conflicting;
    return joined_objects(as_object(known), as_object(other));
}

bool leads_to(const HeldValue& address, const DataType& inner) {
    if (address.type == nullptr)
        return false;
    if (address.stride == 0)
        return holds_type(*address.type, address.offset_in_type(), inner);
    const auto place = place_in(*address.type, address.offset_in_type(), address.step(), 0);
    return place && holds_type(*place->type, place->offset, inner);
}

}  // namespace perfx
