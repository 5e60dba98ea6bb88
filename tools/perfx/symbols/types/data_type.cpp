// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/data_type.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>

namespace perfx {
namespace {

using TypeKind = DataType::Kind;

// The elements of a longer array are not told apart, so that it is one row of a report.
constexpr uint64_t most_distinct_elements = 64;
constexpr size_t most_alternatives = 3;

// Calls `visit(type)` for each type that starts at `offset` in `outer`, until that returns true.
// Unions of unions multiply the ways down, so the steps are limited.
template <typename Visit>
bool any_type_at(const DataType& outer, uint64_t offset, const Visit& visit, size_t& steps_left) {
    if (steps_left == 0 || !outer.covers(offset))
        return false;
    steps_left--;
    if (offset == 0 && visit(outer))
        return true;
    if (outer.element != nullptr)
        return any_type_at(*outer.element, offset % outer.element->size, visit, steps_left);
    for (const TypeMember& member : outer.members) {
        if (member.offset > offset)
            break;
        if (member.bits == 0 &&
            any_type_at(*member.type, offset - member.offset, visit, steps_left))
            return true;
    }
    return false;
}

template <typename Visit>
bool any_type_at(const DataType& outer, uint64_t offset, const Visit& visit) {
    size_t steps_left = 1024;
    return any_type_at(outer, offset, visit, steps_left);
}

// Whether a scalar of that width starts there. With the width 0, any will do.
bool has_scalar_at(const DataType& type, uint64_t offset, unsigned width) {
    return any_type_at(type, offset, [&](const DataType& inner) {
        return (inner.is(TypeKind::scalar) || inner.is(TypeKind::pointer)) &&
               (width == 0 || inner.size == width);
    });
}

// The members that an access can mean. There are several only of bit-fields, or in a union.
std::vector<const TypeMember*> members_at(const DataType& record, uint64_t offset, unsigned width) {
    std::vector<const TypeMember*> found;
    for (const TypeMember& member : record.members) {
        if (member.covers(offset))
            found.push_back(&member);
    }
    if (found.size() < 2)
        return found;
    std::vector<const TypeMember*> fitting = found;
    std::erase_if(fitting, [&](const TypeMember* member) {
        return member->bits == 0 &&
               !has_scalar_at(*member->type, offset - member->offset, record.is_union ? width : 0);
    });
    if (!fitting.empty())
        found = std::move(fitting);
    // In a struct, a later member can lie in a base's padding, or after an array of no length.
    if (!record.is_union && found.back()->bits == 0)
        found.erase(found.begin(), found.end() - 1);
    return found;
}

// Of a union's members, an index most likely runs through one that is an array.
const TypeMember* member_to_follow(const DataType& record, uint64_t offset, unsigned width) {
    const std::vector<const TypeMember*> members = members_at(record, offset, width);
    const auto array = std::ranges::find_if(
        members, [](const TypeMember* member) { return member->type->is(TypeKind::array); });
    return array != members.end() ? *array : members.empty() ? nullptr : members[0];
}

// The offset is inside `type`. Unless the stride is 0, some array on the way down must explain it.
std::optional<TypeOffset> fold_arrays(const DataType& type, uint64_t offset, uint64_t stride,
                                      unsigned width) {
    TypeOffset place = {&type, offset, 0};
    uint64_t array_bit = 1;
    for (const DataType* at = &type; at->is(TypeKind::record) || at->is(TypeKind::array);) {
        if (at->is(TypeKind::record)) {
            const TypeMember* member = member_to_follow(*at, offset, width);
            if (member == nullptr)
                return std::nullopt;
            offset -= member->offset;
            if (member->bits != 0)
                break;
            at = member->type;
            continue;
        }
        const DataType& element = *at->element;
        // An index into scalars may have a scale that was not seen. One that starts in the second
        // half is more likely a[i - 1] in the array that follows.
        const bool is_leaf = !element.is(TypeKind::record) && !element.is(TypeKind::array);
        const bool explains =
            stride != 0 && (stride % element.size == 0 || (is_leaf && stride == 1)) &&
            (at->size <= element.size || (stride < at->size && offset < at->size / 2));
        if (stride != 0 || at->size == 0 || at->size / element.size > most_distinct_elements) {
            place.offset -= offset - offset % element.size;
            place.folded_arrays |= array_bit;
        }
        stride = explains ? 0 : stride;
        array_bit <<= 1;
        offset %= element.size;
        at = &element;
    }
    return stride == 0 ? std::optional(place) : std::nullopt;
}

uint64_t signed_remainder(uint64_t offset, uint64_t size) {
    return static_cast<int64_t>(offset) >= 0 ? offset % size : (size - (0 - offset) % size) % size;
}

std::optional<TypeOffset> place_in_array(const DataType& array, uint64_t offset, uint64_t stride,
                                         unsigned width) {
    // The code of a[i - 1] starts before the array.
    if (stride == 0 ? !array.covers(offset)
                    : stride >= array.size && array.size > array.element->size)
        return std::nullopt;
    const DataType* element = array.element;
    while (element->element != nullptr)
        element = element->element;
    offset = signed_remainder(offset, element->size);
    if (!element->is(TypeKind::record))
        return TypeOffset{&array, 0, ~uint64_t{0}};
    return fold_arrays(*element, offset, stride % element->size == 0 ? 0 : stride, width);
}

// A pointer to a scalar is as often one into an array. Any other width means a cast, except that
// the compiler may take several elements at once.
bool fits_scalar(const DataType& type, uint64_t offset, uint64_t stride, unsigned width) {
    constexpr unsigned narrowest_vector = 16;
    if (offset < type.size && stride == 0 && offset + width <= type.size)
        return true;
    if (signed_remainder(offset, type.size) != 0)
        return false;
    return width == 0 || width == type.size ||
           (width % type.size == 0 && (width >= narrowest_vector || type.size > 1));
}

// These are libstdc++'s, libc++'s on Linux and on Android, and Rust's.
bool is_library_atomic(const DataType& type) {
    return std::ranges::any_of(
        std::array{"struct std::atomic<", "struct std::__1::atomic<", "struct std::__ndk1::atomic<",
                   "struct core::sync::atomic::Atomic"},
        [&](const char* start) { return type.name.starts_with(start); });
}

}  // namespace

bool TypeMember::covers(uint64_t at) const {
    return at >= offset && (at - offset < size || (bits == 0 && type->is_open_ended));
}

bool is_same_type(const DataType& one, const DataType& other) {
    if (&one == &other)
        return true;
    if (one.kind != other.kind || one.size != other.size)
        return false;
    // Scalars have many names, through typedefs.
    if (one.is(TypeKind::scalar) || one.is(TypeKind::pointer))
        return true;
    if (one.element != nullptr)
        return is_same_type(*one.element, *other.element);
    return one.name == other.name && std::ranges::equal(one.members, other.members, {},
                                                        &TypeMember::offset, &TypeMember::offset);
}

bool holds_type(const DataType& outer, uint64_t offset, const DataType& inner) {
    return static_cast<int64_t>(offset) >= 0 &&
           any_type_at(outer, offset, [&](const DataType& at) { return is_same_type(at, inner); });
}

std::optional<TypeOffset> place_in(const DataType& type, uint64_t offset, uint64_t stride,
                                   unsigned width) {
    if (type.is(TypeKind::array))
        return place_in_array(type, offset, stride, width);
    if (type.is(TypeKind::opaque) || type.size == 0)
        return std::nullopt;
    if (!type.is(TypeKind::record)) {
        if (!fits_scalar(type, offset, stride, width))
            return std::nullopt;
        return TypeOffset{&type, signed_remainder(offset, type.size), 0};
    }
    // Only a stride shows an array of records. Without one, an offset past the end can as well be
    // in a derived class, or in the struct that this one is the head of.
    const bool is_inside = static_cast<int64_t>(offset) >= 0 && type.covers(offset);
    if (stride != 0 && stride % type.size == 0 && !type.is_open_ended)
        return fold_arrays(type, signed_remainder(offset, type.size), 0, width);
    return is_inside ? fold_arrays(type, offset, stride, width) : std::nullopt;
}

TypeField field_at(const TypeOffset& place, unsigned width) {
    TypeField field = {"", place.type, 0, place.type->size};
    const auto append = [&](const std::string& name, const char* separator) {
        // The inside of a std::array is not written in the source.
        if (!name.empty() && name != "_M_elems" && name != "__elems_")
            field.path.append(field.path.empty() ? "" : separator).append(name);
    };
    for (uint64_t folded = place.folded_arrays;;) {
        const DataType& at = *field.type;
        const uint64_t offset = place.offset - field.start;
        if (at.element != nullptr) {
            const uint64_t size = at.element->size;
            field.path += (folded & 1) != 0 ? "[]" : fmt::format("[{}]", offset / size);
            field = {field.path, at.element, field.start + offset / size * size, size};
            folded >>= 1;
            continue;
        }
        // The inside of an atomic is the library's business.
        const bool is_atomic = &at != place.type && is_library_atomic(at);
        const std::vector<const TypeMember*> members = members_at(at, offset, width);
        if (members.empty() || is_atomic)
            return field;
        const TypeMember& first = *members[0];
        const uint64_t start = field.start;
        size_t named = 0;
        for (const TypeMember* member : members) {
            if (!member->name.empty() && named++ <= most_alternatives)
                append(named > most_alternatives ? "..." : member->name, named == 1 ? "." : "|");
        }
        if (named > 1 && at.is_union)
            return field;
        const auto has_name = [](const TypeMember* member) { return !member->name.empty(); };
        const TypeMember& next = named == 1 ? **std::ranges::find_if(members, has_name) : first;
        field = {field.path, next.type, start + next.offset, next.size};
        if (next.bits != 0)
            return field;
    }
}

std::vector<const DataType*> pointers_at(const DataType& type, uint64_t offset) {
    std::vector<const DataType*> found;
    any_type_at(type, offset, [&](const DataType& inner) {
        if (inner.is(TypeKind::pointer))
            found.push_back(&inner);
        return false;
    });
    return found;
}

}  // namespace perfx
