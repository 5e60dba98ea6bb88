// SPDX-License-Identifier: GPL-2.0
// A type as plain values, and what lies at an offset in it. Nothing here needs libdw or a lock.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace perfx {

struct DataType;

struct TypeMember {
    // It is empty for a base class, and for an unnamed struct or union.
    std::string name;
    const DataType* type = nullptr;
    // For a bit-field, these are the bytes that it touches.
    uint64_t offset = 0;
    uint64_t size = 0;
    // It is 0 unless this is a bit-field.
    uint64_t bits = 0;
    bool is_base = false;

    bool covers(uint64_t at) const;
};

// It never changes, and lives as long as the BinaryTypes that it is from.
struct DataType {
    // An opaque type has no known layout: void, a function, or a struct that is only declared.
    enum class Kind : uint8_t { opaque, scalar, pointer, array, record };

    Kind kind = Kind::opaque;
    // As perf spells it, with namespaces: "struct node", "ns::Class", "long int[]" or "char*".
    std::string name;
    uint64_t size = 0;
    // Of an array. The size is 0 if its length is unknown.
    const DataType* element = nullptr;
    // Of a record, in order of offset.
    std::vector<TypeMember> members;
    // The members overlap, as in a union or in Rust's enums.
    bool is_union = false;
    // It is an array of unknown length, or ends with one.
    bool is_open_ended = false;
    // The types that lie inside it, itself included, have at most this many levels.
    unsigned depth = 1;
    // The offset of its DIE, which orders the copies that units have of one type.
    uint64_t position = 0;

    bool is(Kind which) const { return kind == which; }
    bool covers(uint64_t offset) const { return offset < size || is_open_ended; }
    // Whether it is a byte or an array of them, which programs use for any kind of data.
    bool is_bytes() const { return element != nullptr ? element->is_bytes() : size == 1; }
};

// Each unit has its own copy of a type, so this goes by the name and the size.
bool is_same_type(const DataType& one, const DataType& other);
// Whether an `inner` starts at `offset` in `outer`. A type holds itself at 0.
bool holds_type(const DataType& outer, uint64_t offset, const DataType& inner);

// A byte of a type. If the index into some of its arrays is unknown, the offset is that in their
// first elements.
struct TypeOffset {
    const DataType* type = nullptr;
    uint64_t offset = 0;
    // Bit N is set if that holds for the Nth array on the way down to the byte.
    uint64_t folded_arrays = 0;
};

// Where an access of `width` bytes at `offset + N * stride` lies in an object of `type`, or in an
// array of such objects, for an unknown N. The offset is signed. It gives nothing if the access
// does not fit the type. An array of records gives its element, and long arrays are folded.
std::optional<TypeOffset> place_in(const DataType& type, uint64_t offset, uint64_t stride,
                                   unsigned width);

// The innermost member or element that holds a byte.
struct TypeField {
    // As in C, with no dot at its start: "next", "slots[2].count" or "slots[].count". It is empty
    // for a scalar. Where several bit-fields or members of a union fit, '|' joins their names.
    std::string path;
    const DataType* type = nullptr;
    // It counts from the start of the whole type.
    uint64_t start = 0;
    uint64_t size = 0;
};

// The access's width, which is 0 if it is unknown, chooses among a union's members.
TypeField field_at(const TypeOffset& place, unsigned width);
// The pointers that start at `offset`. Only a union has several.
std::vector<const DataType*> pointers_at(const DataType& type, uint64_t offset);

}  // namespace perfx
