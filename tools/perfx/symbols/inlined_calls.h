// SPDX-License-Identifier: GPL-2.0
// The calls that were inlined into the functions of one compilation unit.
//
// DWARF has them as a tree of DIEs with no index, so DIEs are walked once and their address ranges
// go into flat tables. That happens in two steps, each only when an address needs it. The first
// lists the unit's functions, and steps over what is inside them and inside types. The second lists
// the calls in one function. A lookup is then two binary searches, and uses no handle of libdw.
//
// GCC puts a lambda's code inside the function that it is written in, and rustc a method's inside
// its type. So an address in none of the listed functions has all of the unit walked, once.
#pragma once

#include <unordered_map>

#include "symbols/locator.h"
#include "symbols/source_lines.h"

namespace perfx {

// As unit_at(), but for a skeleton it gives the unit in the .dwo file, if that can be read.
std::optional<UnitRoot> full_unit_at(Dwarf* dwarf, uint64_t offset, const Locator& locator);

// Any thread may ask. Threads walk different units, and different functions, at the same time.
class InlinedCalls {
public:
    struct Call {
        // The linkage name if there is one, and else the plain name. Null if there is neither.
        const char* name;
        // Where it is called: an index into the unit's files, and a line or 0.
        uint32_t file;
        uint32_t line;
        // The index of the call that it was inlined into, or `no_caller`.
        uint32_t caller;
    };
    static constexpr uint32_t no_caller = UINT32_MAX;

    // `unit` is the offset of its header.
    InlinedCalls(DwarfFile& dwarf, const Locator& locator, uint64_t unit, bool has_code_at_zero)
        : dwarf_(dwarf), locator_(locator), unit_(unit), has_code_at_zero_(has_code_at_zero) {}

    // The innermost comes first.
    std::vector<Call> at(uint64_t address);

private:
    struct FunctionList {
        std::once_flag is_read;
        // The values are the offsets of DIEs.
        RangeTable ranges;
    };
    struct Function {
        std::once_flag is_read;
        std::vector<Call> calls;
        // The values are indexes into `calls`.
        RangeTable ranges;
    };

    std::optional<uint64_t> function_at(uint64_t address, bool nested_too);
    void read_function(uint64_t offset, Function& function) const;

    DwarfFile& dwarf_;
    const Locator& locator_;
    const uint64_t unit_;
    const bool has_code_at_zero_;
    FunctionList outer_, all_;
    std::mutex mutex_;
    std::unordered_map<uint64_t, Function> functions_;
};

}  // namespace perfx
