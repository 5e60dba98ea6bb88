// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/variable_claims.h"

namespace perfx {
namespace {

// Programs look at anything as bytes, and less often at a struct as words.
int specificity_of(const DataType& type) {
    if (type.is(DataType::Kind::opaque) || type.is_bytes())
        return 0;
    return type.is(DataType::Kind::record) || type.is(DataType::Kind::array) ? 2 : 1;
}

HeldValue claimed_by(const VariablePlace& place) {
    return HeldValue::pointer_to(place.type, 0 - place.offset);
}

// Whether the object of `inner` lies in that of `outer`. Both are values of one register.
bool encloses(const HeldValue& outer, const HeldValue& inner) {
    return leads_to(outer.plus(0 - inner.offset_in_type()), *inner.type);
}

// A variable that points at the register's own address says more than one that is computed from it.
HeldValue strongest_claim(Claims claims) {
    HeldValue best;
    const auto rank = [](const HeldValue& one) {
        return std::pair(one.offset < one.type->size, specificity_of(*one.type));
    };
    for (const VariablePlace* place : claims) {
        const HeldValue claim = claimed_by(*place);
        if (best.type == nullptr ||
            (!encloses(best, claim) && (encloses(claim, best) || rank(claim) > rank(best))))
            best = claim;
    }
    for (const VariablePlace* place : claims) {
        const HeldValue claim = claimed_by(*place);
        if (rank(claim) == std::pair(true, 2) && !encloses(best, claim) &&
            !is_same_type(*claim.type, *best.type))
            return {HeldValue::Base::conflict};
    }
    return best;
}

HeldValue with_claim(HeldValue value, const HeldValue& claim) {
    if (!value.is_address())
        return claim;
    if (value.type != nullptr) {
        if (claim.type != nullptr && encloses(value, claim))
            return value;
        // A pointer that has moved by whole objects walks an array.
        const uint64_t moved = value.offset_in_type() - claim.offset;
        if (claim.type != nullptr && is_same_type(*value.type, *claim.type) &&
            value.type->size > 0 && std::min(moved, 0 - moved) % value.type->size == 0 &&
            value.is(HeldValue::Base::object))
            return {value.base, 0, claim.offset, value.type->size, value.type};
        const bool is_element = value.is(HeldValue::Base::object) &&
                                value.type->is(DataType::Kind::record) &&
                                value.stride == value.type->size;
        const bool is_inside =
            value.offset_in_type() < value.type->size && (value.stride == 0 || is_element);
        if (is_inside && claim.type != nullptr &&
            (specificity_of(*claim.type) < specificity_of(*value.type) ||
             (claim.offset >= claim.type->size && !encloses(claim, value))))
            return value;
    }
    if (value.is(HeldValue::Base::object))
        return claim;
    value.type = claim.type;
    value.start = value.offset - claim.offset;
    return value;
}

}  // namespace

HeldValue with_claims(const HeldValue& value, Claims claims) {
    return with_claim(value, strongest_claim(claims));
}

HeldValue with_declared_type(const HeldValue& value, const DataType* declared) {
    return declared != nullptr ? with_claim(value, HeldValue::pointer_to(declared)) : value;
}

}  // namespace perfx
