// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/dwarf_index.h"

#include "symbols/data_types.h"
#include "symbols/inlined_calls.h"

namespace perfx {
namespace {

// The expression is a constant, and the operation that adds the thread's block to it.
std::optional<uint64_t> thread_offset_of(Dwarf_Die variable) {
    Dwarf_Attribute location, indexed;
    Dwarf_Block block;
    if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
        dwarf_formblock(&location, &block) != 0 || block.length == 0)
        return std::nullopt;
    const unsigned last = block.data[block.length - 1];
    Dwarf_Op* steps = nullptr;
    size_t count = 0;
    if ((last != DW_OP_form_tls_address && last != DW_OP_GNU_push_tls_address) ||
        dwarf_getlocation(&location, &steps, &count) != 0 || count != 2 || steps[1].atom != last)
        return std::nullopt;
    Dwarf_Word offset = steps[0].number;
    if ((steps[0].atom == DW_OP_constx || steps[0].atom == DW_OP_GNU_const_index) &&
        (dwarf_getlocation_attr(&location, steps, &indexed) != 0 ||
         dwarf_formudata(&indexed, &offset) != 0))
        return std::nullopt;
    return offset;
}

const char* symbol_name_of(Dwarf_Die variable) {
    Dwarf_Attribute attribute;
    const char* linked = dwarf_formstring(dwarf_attr(&variable, DW_AT_linkage_name, &attribute));
    return linked != nullptr ? linked
                             : dwarf_formstring(dwarf_attr(&variable, DW_AT_name, &attribute));
}

bool may_hold_code_or_statics(int tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_enumeration_type || is_record_tag(tag);
}

}  // namespace

void DwarfIndex::Variables::add(Dwarf_Die variable) {
    // The linker leaves what it has discarded at the address 0.
    if (const auto address = fixed_address_of(variable); address && *address != 0)
        fixed.emplace(*address, variable);
    else if (const auto offset = thread_offset_of(variable))
        thread_local_ones.emplace(*offset, variable);
}

std::vector<PlacedVariable> DwarfIndex::Variables::near(uint64_t address, bool of_thread) const {
    constexpr size_t most_at_one_address = 8;
    const auto& all = of_thread ? thread_local_ones : fixed;
    std::vector<PlacedVariable> found;
    const auto end = all.upper_bound(address);
    for (auto one = end == all.begin() ? end : all.lower_bound(std::prev(end)->first);
         one != end && found.size() < most_at_one_address; ++one)
        found.push_back({one->first, one->second});
    return found;
}

DwarfIndex::DwarfIndex(std::unique_ptr<DwarfFile> file, const DebugInfo& debug)
    : debug_(debug),
      file_(std::move(file)),
      dwarf_(file_->borrow()),
      unit_index_(*file_, *debug.file()) {}

std::vector<Dwarf_Die> DwarfIndex::all_units() {
    std::vector<Dwarf_Die> units;
    for (Dwarf* file :
         {dwarf_.get(), file_->has_shared_part() ? dwarf_getalt(dwarf_.get()) : nullptr}) {
        Dwarf_CU* unit = nullptr;
        Dwarf_Die die;
        uint8_t type = 0;
        while (file != nullptr &&
               dwarf_get_units(file, unit, &unit, nullptr, &type, &die, nullptr) == 0) {
            // The DIE of a unit of unknown version is blank.
            if (die.cu == nullptr)
                continue;
            const auto full = type == DW_UT_skeleton
                                  ? full_unit_at(file, dwarf_dieoffset(&die) - dwarf_cuoffset(&die),
                                                 debug_.locator())
                                  : std::nullopt;
            units.push_back(full ? full->die : die);
        }
    }
    return units;
}

void DwarfIndex::read_scope(Dwarf_Die scope, Unit& unit, std::vector<CodeRange>& ranges,
                            unsigned depth) {
    for_each_child(scope, [&](Dwarf_Die& die) {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable)
            unit.variables.add(die);
        if (const size_t before = ranges.size(); tag == DW_TAG_subprogram) {
            add_ranges_of(die, unit.functions.size(), ranges);
            if (ranges.size() > before)
                unit.functions.push_back(die);
        }
        if (depth < deepest_scope && may_hold_code_or_statics(tag))
            read_scope(die, unit, ranges, depth + 1);
    });
}

const DwarfIndex::Unit* DwarfIndex::unit_of(uint64_t code) {
    const std::optional<uint64_t> offset = unit_index_.find(code);
    if (!offset)
        return nullptr;
    const auto [entry, is_new] = units_.try_emplace(*offset);
    if (const auto root =
            is_new ? full_unit_at(dwarf_.get(), *offset, debug_.locator()) : std::nullopt) {
        std::vector<CodeRange> ranges;
        read_scope(root->die, entry->second, ranges, 0);
        entry->second.ranges =
            RangeTable::of_linked_code(std::move(ranges), unit_index_.has_code_at_zero());
        file_->count_read(root->size);
    }
    return &entry->second;
}

std::optional<Dwarf_Die> DwarfIndex::function_at(uint64_t address) {
    const Unit* unit = unit_of(address);
    const auto index = unit != nullptr ? unit->ranges.find(address) : std::nullopt;
    return index ? std::optional(unit->functions[*index]) : std::nullopt;
}

void DwarfIndex::index_scope(Dwarf_Die scope, const std::string& prefix, Everything& all,
                             unsigned depth) {
    const int language = depth == 0 ? dwarf_srclang(&scope) : -1;
    const bool is_c = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
                      language == DW_LANG_C11;
    std::string whole;
    for_each_child(scope, [&](Dwarf_Die& die) {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable) {
            all.variables.add(die);
            const char* name = symbol_name_of(die);
            if (name != nullptr && dwarf_hasattr(&die, DW_AT_external))
                all.declared.try_emplace(name, die);
            if (name != nullptr && !dwarf_hasattr(&die, DW_AT_declaration) &&
                !dwarf_hasattr(&die, DW_AT_location) && !all.unplaced.try_emplace(name, die).second)
                all.unplaced[name].reset();
        }
        if (tag != DW_TAG_namespace && tag != DW_TAG_typedef && !is_record_tag(tag))
            return;
        const std::string own = dies::name_of(die);
        if (dwarf_hasattr(&die, DW_AT_specification))
            whole = names_.of(die);
        else
            whole.assign(prefix).append(own);
        if (tag == DW_TAG_typedef && depth == 0) {
            all.typedefs.try_emplace(whole, die);
        } else if (is_record_tag(tag) && !own.empty() && !dwarf_hasattr(&die, DW_AT_declaration)) {
            std::optional<Dwarf_Die>& known = all.records.try_emplace(whole, die).first->second;
            if (known && dwarf_bytesize(&*known) != dwarf_bytesize(&die))
                known.reset();
        }
        // A struct of C has no types inside it, and a kernel has very many to read.
        if (depth < deepest_scope && !is_c)
            index_scope(die, own.empty() ? prefix : whole + "::", all, depth + 1);
    });
}

const DwarfIndex::Everything& DwarfIndex::everything() {
    if (everything_)
        return *everything_;
    Everything& all = everything_.emplace();
    for (Dwarf_Die unit : all_units()) {
        index_scope(unit, "", all, 0);
        file_->count_read(4 * fault_around_bytes);
    }
    return all;
}

std::vector<PlacedVariable> DwarfIndex::variables_near(uint64_t code, uint64_t address,
                                                       bool of_thread) {
    const Unit* unit = unit_of(code);
    return unit != nullptr ? unit->variables.near(address, of_thread)
                           : std::vector<PlacedVariable>();
}

std::vector<PlacedVariable> DwarfIndex::variables_near(uint64_t address, bool of_thread) {
    return everything().variables.near(address, of_thread);
}

std::vector<PlacedVariable> DwarfIndex::static_variables_at(uint64_t address) {
    if (!statics_) {
        Unit all;
        for (const Dwarf_Die& unit : all_units()) {
            std::vector<CodeRange> ranges;
            read_scope(unit, all, ranges, 0);
            all.functions.clear();
            file_->count_read(4 * fault_around_bytes);
        }
        statics_ = std::move(all.variables);
    }
    return statics_->near(address, false);
}

std::optional<Dwarf_Die> DwarfIndex::declared_variable(std::string_view name) {
    const auto& all = everything().declared;
    const auto found = all.find(name.substr(0, name.find('@')));
    return found != all.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Dwarf_Die> DwarfIndex::unplaced_variable(std::string_view name) {
    const auto& all = everything().unplaced;
    const auto found = all.find(name);
    return found != all.end() ? found->second : declared_variable(name);
}

std::optional<Dwarf_Die> DwarfIndex::record_named(const std::string& qualified) {
    const auto& all = everything().records;
    const auto found = all.find(qualified);
    return found != all.end() ? found->second : std::nullopt;
}

std::optional<Dwarf_Die> DwarfIndex::typedef_named(const std::string& qualified) {
    const auto& all = everything().typedefs;
    const auto found = all.find(qualified);
    return found != all.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace perfx
