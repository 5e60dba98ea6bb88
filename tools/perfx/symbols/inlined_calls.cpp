// SPDX-License-Identifier: GPL-2.0
#include "symbols/inlined_calls.h"

#include <dwarf.h>

namespace perfx {
namespace {

// This bounds the recursion, and the frames that one address can have.
constexpr unsigned deepest_die = 250;
constexpr uint64_t most_read_for_function = uint64_t{512} << 10;

// Walks DIEs in the order in which they lie, and so passes each byte once even if the unit is
// damaged. Asking libdw for the sibling of a DIE whose children were just walked would read them
// all again, as only GCC writes DW_AT_sibling.
class DieWalk {
public:
    explicit DieWalk(UnitRoot unit)
        : end_(position_of(unit.die) - dwarf_cuoffset(&unit.die) + unit.size) {}

    // Calls `visit(die, context)` for each child of `parent`. If that returns a context, the DIE's
    // own children are walked with it. Returns the null byte that ends the children, if it is
    // known.
    template <typename Visit>
    std::byte* children(Dwarf_Die parent, uint32_t context, const Visit& visit,
                        unsigned depth = 0) {
        Dwarf_Die die;
        if (depth == deepest_die || dwarf_child(&parent, &die) != 0)
            return nullptr;
        while (position_of(die) > last_) {
            last_ = position_of(die);
            const std::optional<uint32_t> inner = visit(die, context);
            std::byte* const inner_end = inner ? children(die, *inner, visit, depth + 1) : nullptr;
            Dwarf_Die next{};
            if (inner_end == nullptr) {
                if (const int status = dwarf_siblingof(&die, &next); status != 0)
                    return status > 0 ? position_of(next) : nullptr;
            } else {
                if (end_ - inner_end <= 1)
                    return nullptr;
                if (inner_end[1] == std::byte{0})
                    return inner_end + 1;
                if (dwarf_die_addr_die(dwarf_cu_getdwarf(die.cu), inner_end + 1, &next) == nullptr)
                    return nullptr;
            }
            die = next;
        }
        return nullptr;
    }

private:
    static std::byte* position_of(const Dwarf_Die& die) {
        return static_cast<std::byte*>(die.addr);
    }

    const std::byte* const end_;
    const std::byte* last_ = nullptr;
};

const char* text_attribute(Dwarf_Die& die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(&die, name, &attribute));
}

uint32_t number_attribute(Dwarf_Die& die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
    return static_cast<uint32_t>(number);
}

// The names are on the abstract function or on its declaration, which LTO and dwz put elsewhere.
const char* name_of_callee(Dwarf_Die die) {
    struct Names {
        const char* linkage_name = nullptr;
        const char* name = nullptr;
        Dwarf_Attribute link{};
    } found;
    const auto take = [](Dwarf_Attribute* attribute, void* context) -> int {
        Names& own = *static_cast<Names*>(context);
        const unsigned code = dwarf_whatattr(attribute);
        if (code == DW_AT_linkage_name || code == DW_AT_MIPS_linkage_name)
            own.linkage_name = dwarf_formstring(attribute);
        else if (code == DW_AT_name && own.name == nullptr)
            own.name = dwarf_formstring(attribute);
        else if (code == DW_AT_abstract_origin || code == DW_AT_specification)
            own.link = *attribute;
        return own.linkage_name != nullptr ? DWARF_CB_ABORT : DWARF_CB_OK;
    };
    constexpr int longest_chain = 16;
    for (int step = 0; step < longest_chain; step++) {
        found.link = {};
        dwarf_getattrs(&die, take, &found, 0);
        if (found.linkage_name != nullptr || found.link.valp == nullptr ||
            dwarf_formref_die(&found.link, &die) == nullptr)
            break;
    }
    return found.linkage_name != nullptr ? found.linkage_name : found.name;
}

// libdw opens a .dwo file by name, whatever that is, and would hang on a FIFO.
bool has_regular_split_file(Dwarf_Die skeleton, const Locator& locator) {
    const char* name = text_attribute(skeleton, DW_AT_dwo_name);
    if (name == nullptr)
        name = text_attribute(skeleton, DW_AT_GNU_dwo_name);
    const char* directory = text_attribute(skeleton, DW_AT_comp_dir);
    if (name == nullptr || (name[0] != '/' && (directory == nullptr || directory[0] != '/')))
        return false;
    return static_cast<bool>(
        locator.open_file(name[0] == '/' ? name : std::string(directory) + '/' + name).fd);
}

}  // namespace

// With -gsplit-dwarf, the unit in the program is a skeleton, and the DIEs are in a .dwo file.
std::optional<UnitRoot> full_unit_at(Dwarf* dwarf, uint64_t offset, const Locator& locator) {
    const std::optional<UnitRoot> root = unit_at(dwarf, offset);
    uint8_t type = 0;
    if (!root ||
        dwarf_cu_info(root->die.cu, nullptr, &type, nullptr, nullptr, nullptr, nullptr, nullptr) !=
            0 ||
        type != DW_UT_skeleton || !has_regular_split_file(root->die, locator))
        return root;
    Dwarf_Die split{};
    dwarf_cu_info(root->die.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
    if (split.cu == nullptr)
        return root;
    return unit_at(dwarf_cu_getdwarf(split.cu), dwarf_dieoffset(&split) - dwarf_cuoffset(&split));
}

std::optional<uint64_t> InlinedCalls::function_at(uint64_t address, bool nested_too) {
    FunctionList& list = nested_too ? all_ : outer_;
    std::call_once(list.is_read, [&] {
        const DwarfFile::Loan dwarf = dwarf_.borrow();
        const std::optional<UnitRoot> root = full_unit_at(dwarf.get(), unit_, locator_);
        if (!root)
            return;
        std::vector<CodeRange> ranges;
        DieWalk(*root).children(root->die, 0, [&](Dwarf_Die& die, uint32_t) {
            const int tag = dwarf_tag(&die);
            if (tag == DW_TAG_subprogram)
                add_ranges_of(die, dwarf_dieoffset(&die), ranges);
            const bool enters = nested_too || tag == DW_TAG_namespace || tag == DW_TAG_module;
            return enters && dwarf_haschildren(&die) > 0 ? std::optional<uint32_t>(0)
                                                         : std::nullopt;
        });
        list.ranges = RangeTable::of_linked_code(std::move(ranges), has_code_at_zero_);
        dwarf_.count_read(root->size);
    });
    return list.ranges.find(address);
}

void InlinedCalls::read_function(uint64_t offset, Function& function) const {
    const DwarfFile::Loan dwarf = dwarf_.borrow();
    const std::optional<UnitRoot> root = full_unit_at(dwarf.get(), unit_, locator_);
    Dwarf_Die top;
    if (!root || dwarf_offdie(dwarf_cu_getdwarf(root->die.cu), offset, &top) == nullptr)
        return;
    // A call comes after the one that it is in, so the innermost holds in the table.
    std::vector<CodeRange> ranges;
    const auto visit = [&](Dwarf_Die& die, uint32_t caller) -> std::optional<uint32_t> {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            return caller;
        if (tag != DW_TAG_inlined_subroutine)
            return std::nullopt;
        const auto index = static_cast<uint32_t>(function.calls.size());
        add_ranges_of(die, index, ranges);
        function.calls.push_back({name_of_callee(die), number_attribute(die, DW_AT_call_file),
                                  number_attribute(die, DW_AT_call_line), caller});
        return index;
    };
    DieWalk(*root).children(top, no_caller, visit);
    function.ranges = RangeTable(ranges);
    // The callees' names are all over the unit.
    dwarf_.count_read(std::min(root->size, most_read_for_function));
}

std::vector<InlinedCalls::Call> InlinedCalls::at(uint64_t address) {
    std::optional<uint64_t> offset = function_at(address, false);
    if (!offset)
        offset = function_at(address, true);
    if (!offset)
        return {};
    std::unique_lock lock(mutex_);
    Function& function = functions_[*offset];
    lock.unlock();
    std::call_once(function.is_read, [&] { read_function(*offset, function); });

    std::vector<Call> calls;
    for (uint64_t index = function.ranges.find(address).value_or(no_caller); index != no_caller;
         index = calls.back().caller)
        calls.push_back(function.calls[index]);
    return calls;
}

}  // namespace perfx
