// SPDX-License-Identifier: GPL-2.0
// What lies where in a DWARF type.
#pragma once

#include <elfutils/libdw.h>
#include <functional>

#include "symbols/symbols.h"

namespace perfx {

bool is_record_tag(int tag);

// An attribute that these read may be in the declaration that the DIE completes.
namespace dies {
std::optional<Dwarf_Attribute> attribute_of(Dwarf_Die die, unsigned name);
std::optional<uint64_t> number_of(Dwarf_Die die, unsigned name);
std::optional<Dwarf_Die> referred_by(Dwarf_Die die, unsigned name);
std::string name_of(Dwarf_Die die);
// Nothing for a virtual base, whose offset only the running program knows.
std::optional<uint64_t> start_of(Dwarf_Die member);
// Where a bit-field starts, in bits from the start of its record.
uint64_t first_bit_of(Dwarf_Die member, uint64_t type_size, bool big_endian);
// The outermost comes first, and 0 is unknown.
std::vector<uint64_t> dimensions_of(Dwarf_Die array);
}  // namespace dies

class TypeLayout {
public:
    // Finds the struct of this name, for a unit that only declares it.
    using Definer = std::function<std::optional<Dwarf_Die>(const std::string& name)>;

    TypeLayout(Definer definer, bool big_endian)
        : definer_(std::move(definer)), big_endian_(big_endian) {}

    std::optional<uint64_t> size_of(Dwarf_Die type, unsigned depth = 0) const;
    // Nothing beyond its end, unless its last member is an array with none.
    std::optional<DataField> field_at(Dwarf_Die type, uint64_t offset);

private:
    std::optional<Dwarf_Die> peeled(Dwarf_Die qualified) const;
    std::optional<DataField> descend(Dwarf_Die type, uint64_t offset, unsigned depth);
    std::optional<DataField> in_array(Dwarf_Die array, uint64_t offset, unsigned depth);
    std::optional<DataField> in_record(Dwarf_Die record, uint64_t offset, unsigned depth);
    std::optional<DataField> in_member(Dwarf_Die member, uint64_t offset, unsigned depth);
    bool bits_touch(Dwarf_Die member, uint64_t offset) const;

    Definer definer_;
    bool big_endian_;
    // Unions of unions multiply the ways down, and damaged DWARF can make them endless.
    size_t steps_left_ = 0;
};

// The DIE of something's type.
std::optional<Dwarf_Die> type_die_of(Dwarf_Die die);
// The type behind any typedefs and qualifiers. Nothing for void.
std::optional<Dwarf_Die> unqualified(Dwarf_Die type);

}  // namespace perfx
