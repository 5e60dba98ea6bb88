// SPDX-License-Identifier: GPL-2.0
// A libFuzzer target: every input is a jitdump file.
#include "symbols/jitdump.h"

#include "fuzz/require.h"

namespace perfx {
namespace {

void require_same_functions(const JitDump& whole, const JitDump& copy, bool has_details) {
    require(copy.damaged_bytes() == 0 && copy.functions().size() == whole.functions().size() &&
                copy.placements().size() == whole.placements().size(),
            "a condensed dump is intact, and has every function and move");
    for (size_t i = 0; i < whole.functions().size(); i++) {
        const JitDump::Function &before = whole.functions()[i], &after = copy.functions()[i];
        require(before.symbol.name == after.symbol.name && before.symbol.end == after.symbol.end,
                "a condensed dump has the same symbols");
        require(text_of(after.code) == (has_details ? text_of(before.code) : ""),
                "a condensed dump has the code of just the wanted functions");
        for (const uint64_t address : {before.symbol.start, before.symbol.end - 1}) {
            require(whole.function_at(address) == &before, "a function is found at its addresses");
            const unsigned line = whole.source_line(address).value_or(SourceLine{}).line;
            require(
                copy.source_line(address).value_or(SourceLine{}).line == (has_details ? line : 0),
                "a condensed dump has the lines of just the wanted functions");
        }
    }
}

void read_as_jitdump(std::string bytes) {
    const auto whole = JitDump::parse(std::move(bytes));
    if (!whole)
        return;
    for (const bool wanted : {false, true}) {
        const auto copy =
            JitDump::parse(whole->condensed([&](uint64_t, uint64_t) { return wanted; }));
        require(copy != nullptr, "a condensed dump has a header");
        require_same_functions(*whole, *copy, wanted);
    }
}

}  // namespace
}  // namespace perfx

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    perfx::read_as_jitdump({reinterpret_cast<const char*>(data), size});
    return 0;
}
