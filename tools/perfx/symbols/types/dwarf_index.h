// SPDX-License-Identifier: GPL-2.0
// Finds functions, variables and definitions in one binary's DWARF.
//
// A unit is read when an address first leads to it. What a unit only declares needs an index of
// what is outside the functions in all units, which is made once. No answer depends on which
// questions came before it.
#pragma once

#include <map>

#include "symbols/debug_info.h"
#include "symbols/source_lines.h"
#include "symbols/types/die_tree.h"

namespace perfx {

struct PlacedVariable {
    // An ELF address, or an offset in the block of thread-local variables.
    uint64_t start;
    Dwarf_Die die;
};

// One thread at a time may use it.
class DwarfIndex {
public:
    // Keeps the reference.
    DwarfIndex(std::unique_ptr<DwarfFile> file, const DebugInfo& debug);

    bool is_readable() const { return dwarf_ != nullptr; }
    std::string qualified_name(Dwarf_Die die) { return names_.of(die); }

    std::optional<Dwarf_Die> function_at(uint64_t address);

    // The variables that start last at or before `address`. Several can, if some have no size. The
    // first of these looks in the unit of some code, and the second outside all functions.
    std::vector<PlacedVariable> variables_near(uint64_t code, uint64_t address, bool of_thread);
    std::vector<PlacedVariable> variables_near(uint64_t address, bool of_thread);
    // This looks inside the functions of all units, which can take long.
    std::vector<PlacedVariable> static_variables_at(uint64_t address);
    // A variable that another binary defines, by the name of its symbol.
    std::optional<Dwarf_Die> declared_variable(std::string_view name);
    // The same for one that is defined, with no location. Nothing if several have the name.
    std::optional<Dwarf_Die> unplaced_variable(std::string_view name);

    // Nothing if there is none, or if units define the name with different sizes.
    std::optional<Dwarf_Die> record_named(const std::string& qualified);
    std::optional<Dwarf_Die> typedef_named(const std::string& qualified);

private:
    struct Variables {
        void add(Dwarf_Die variable);
        std::vector<PlacedVariable> near(uint64_t address, bool of_thread) const;

        std::multimap<uint64_t, Dwarf_Die> fixed, thread_local_ones;
    };
    struct Unit {
        // The values of the ranges are indexes into `functions`.
        std::vector<Dwarf_Die> functions;
        RangeTable ranges;
        Variables variables;
    };
    struct Everything {
        Variables variables;
        std::unordered_map<std::string_view, Dwarf_Die> declared;
        std::unordered_map<std::string_view, std::optional<Dwarf_Die>> unplaced;
        std::unordered_map<std::string, std::optional<Dwarf_Die>> records;
        std::unordered_map<std::string, Dwarf_Die> typedefs;
    };

    std::vector<Dwarf_Die> all_units();
    const Unit* unit_of(uint64_t code);
    void read_scope(Dwarf_Die scope, Unit& unit, std::vector<CodeRange>& ranges, unsigned depth);
    void index_scope(Dwarf_Die scope, const std::string& prefix, Everything& all, unsigned depth);
    const Everything& everything();

    const DebugInfo& debug_;
    const std::unique_ptr<DwarfFile> file_;
    const DwarfFile::Loan dwarf_;
    UnitIndex unit_index_;
    QualifiedNames names_;
    std::unordered_map<uint64_t, Unit> units_;
    std::optional<Everything> everything_;
    std::optional<Variables> statics_;
};

}  // namespace perfx
