// SPDX-License-Identifier: GPL-2.0
#include "symbols/symbol_table.h"

#include <array>
#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace perfx {
namespace {

TEST(SymbolTable, AgreesWithALinearSearch) {
    EXPECT_TRUE(rc::check([](const std::vector<uint64_t>& seeds) {
        // Clusters of every width, at both ends of the address space and in between.
        constexpr std::array<uint64_t, 4> bases{0, 0x400000, 0xffffffff81000000, UINT64_MAX - 255};
        const std::string names(seeds.size(), 'x');
        std::vector<Symbol> symbols;
        std::vector<uint64_t> addresses{0, 1, UINT64_MAX};
        for (const uint64_t seed : seeds) {
            const uint64_t bits = seed * 0x9e3779b97f4a7c15;
            const uint64_t shift = bits >> 62 == 0 ? (bits >> 56) % 56 : 0;
            const uint64_t start = bases.at((bits >> 54) % 4) + ((bits >> 46) % 256 << shift);
            const uint64_t end = end_of(start, (bits >> 40) % 64);
            symbols.push_back({start, end, std::string_view(names).substr(symbols.size())});
            addresses.insert(addresses.end(), {start - 1, start, end - 1, end, bits});
        }

        const SymbolTable table(symbols);
        for (const uint64_t symbol_address : addresses) {
            size_t expected = 0;
            for (const Symbol& symbol : symbols) {
                if (symbol.start <= symbol_address && symbol_address < symbol.end)
                    expected = symbol.name.size();
            }
            const Symbol* found = table.find(symbol_address);
            RC_ASSERT((found ? found->name.size() : 0) == expected);
        }
    }));
}

TEST(Demangle, KeepsParametersAndDropsHashes) {
    EXPECT_EQ(demangle("_ZNSt6vectorIiSaIiEE9push_backERKi"),
              "std::vector<int, std::allocator<int> >::push_back(int const&)");
    EXPECT_EQ(demangle("_Znwm@plt"), "operator new(unsigned long)@plt");
    EXPECT_EQ(demangle("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE"),
              "core::ptr::drop_in_place<u8>");
    EXPECT_EQ(demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
    for (const char* plain : {"", "i", "main", "_Z", "_Rest", "memcpy@@GLIBC_2.14"})
        EXPECT_EQ(demangle(plain), plain);
}

std::string repeat(const std::string& piece, int count) {
    std::string result;
    while (count-- > 0)
        result += piece;
    return result;
}

TEST(Demangle, LeavesHostileNamesAlone) {
    // Each template has the one before it as both arguments.
    std::string doubling = "1aIiiE";
    for (const char previous : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
        doubling += std::string("S0_IS") + previous + "_S" + previous + "_E";

    for (const std::string& name : {
             "_Z1fI" + doubling + "Evv",
             "_ZN1acv" + repeat("T_I", 60) + "i" + repeat("E", 61) + "v",
             "_Z1fI" + repeat("P", 8000) + "iEvv",
             "_Z1fI" + repeat("P", 1000000) + "iEvv",
             "_RINvC1a1f" + repeat("R", 8000) + "uE",
             std::string("_RNvMINvC1a1fFGzzzzzzzzzz_EuEu1g"),
         })
        EXPECT_TRUE(demangle(name) == name) << name.substr(0, 60);
    EXPECT_EQ(demangle("_Z5afterv"), "after()");
}

}  // namespace
}  // namespace perfx
