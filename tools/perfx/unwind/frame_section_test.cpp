// SPDX-License-Identifier: GPL-2.0
#include "unwind/frame_section.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gnu/libc-version.h>
#include <gtest/gtest.h>

#include "unwind/frame_state.h"

namespace perfx {
namespace {

using How = Recovery::How;

std::vector<std::byte> as_code(std::initializer_list<int> numbers) {
    std::vector<std::byte> bytes;
    for (const int number : numbers)
        bytes.push_back(static_cast<std::byte>(number));
    return bytes;
}

// Nothing unless libdw has the register in memory at a distance from the CFA.
std::optional<int64_t> slot_by_libdw(Dwarf_Frame* frame, int which) {
    std::array<Dwarf_Op, 3> room{};
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    dwarf_frame_register(frame, which, room.data(), &operations, &count);
    if (count == 0 || operations != room.data() || operations[0].atom != DW_OP_call_frame_cfa ||
        operations[count - 1].atom == DW_OP_stack_value)
        return std::nullopt;
    return count == 2 ? static_cast<int64_t>(operations[1].number) : 0;
}

std::optional<int64_t> slot_of(const Recovery* recovery) {
    return recovery != nullptr && recovery->how == How::at_offset
               ? std::optional<int64_t>(recovery->number)
               : std::nullopt;
}

bool agrees(const FrameRule& rule, Dwarf_Frame* frame) {
    Dwarf_Op* cfa = nullptr;
    size_t count = 0;
    bool is_signal = false;
    const int return_column = dwarf_frame_info(frame, nullptr, nullptr, &is_signal);
    dwarf_frame_cfa(frame, &cfa, &count);
    bool same = is_signal == rule.is_signal &&
                (count == 1 && cfa->atom == DW_OP_bregx
                     ? rule.cfa.is_in_register(static_cast<unsigned>(cfa->number)) &&
                           rule.cfa.number == static_cast<int64_t>(cfa->number2)
                     : rule.cfa.how == How::is_expression);
    for (int which = 0; which < 32; which++)
        same &= slot_by_libdw(frame, which) ==
                slot_of(which == return_column ? &rule.return_address
                                               : rule.of_register(static_cast<unsigned>(which)));
    return same;
}

TEST(FrameSection, HasTheRowsThatLibdwFindsInTheCLibrary) {
    Dl_info library{};
    ASSERT_NE(dladdr(reinterpret_cast<void*>(&gnu_get_libc_version), &library), 0);
    const ElfPointer file = ElfFile::map(open_regular(library.dli_fname), "", false);
    const auto section =
        FrameSection::eh_frame_of(file, architecture_of_elf(file->header().e_machine).value());
    const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> theirs(dwarf_getcfi_elf(file->handle()),
                                                                 dwarf_cfi_end);
    const Section& text = *file->section(".text");
    size_t rows = 0;
    for (uint64_t address = text.sh_addr, end = 0; address < text.sh_addr + text.sh_size;
         address = end) {
        Dwarf_Frame* frame = nullptr;
        end = address + 1;
        if (dwarf_cfi_addrframe(theirs.get(), address, &frame) != 0) {
            ASSERT_EQ(section->find(address).rule, nullptr) << address;
            continue;
        }
        const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, free);
        dwarf_frame_info(frame, nullptr, &end, nullptr);
        for (const uint64_t inside : {address, end - 1}) {
            const FrameRule* rule = section->find(inside).rule;
            ASSERT_TRUE(rule != nullptr && agrees(*rule, frame)) << std::hex << inside;
        }
        rows++;
    }
    EXPECT_GT(rows, 5000U);
}

TEST(FrameProgram, KeepsTheRowsBeforeDamage) {
    const auto start = as_code({DW_CFA_def_cfa, 7, 8});
    const auto code =
        as_code({DW_CFA_offset_extended, 0xff, 0xff, 0xff, 0x3f, 1, DW_CFA_advance_loc + 4,
                 DW_CFA_restore_state, DW_CFA_advance_loc + 1});
    const FrameRows rows = run_frame_program({start}, code, Architecture::x86_64);
    EXPECT_EQ(rows.starts, (std::vector<uint64_t>{0, 4}));
    ASSERT_EQ(rows.rules.size(), 1U);
    EXPECT_TRUE(rows.rules[0].restored.empty());
}

std::optional<uint64_t> value_of(std::initializer_list<int> code, uint64_t address = 0) {
    FrameRegisters registers;
    registers.set(7, 0x1000);
    registers.set(16, address);
    const std::array<uint64_t, 2> words = {0x1122334455667788, 99};
    StackCopy stack(0x1000, std::as_bytes(std::span(words)));
    return evaluate(as_code(code), std::nullopt, registers, stack);
}

TEST(Expression, GivesWhatDwarfDefines) {
    // GNU ld describes its PLT so: a stub has pushed a word from its eleventh byte on.
    const std::initializer_list<int> plt = {DW_OP_breg7, 8,         DW_OP_breg16, 0,
                                            DW_OP_lit15, DW_OP_and, DW_OP_lit11,  DW_OP_ge,
                                            DW_OP_lit3,  DW_OP_shl, DW_OP_plus};
    EXPECT_EQ(value_of(plt, 0x40a), 0x1008U);
    EXPECT_EQ(value_of(plt, 0x40b), 0x1010U);
    EXPECT_EQ(value_of({DW_OP_breg7, 8, DW_OP_deref, DW_OP_plus_uconst, 1}), 100U);
    EXPECT_EQ(value_of({DW_OP_breg7, 0, DW_OP_deref_size, 2}), 0x7788U);
    EXPECT_EQ(value_of({DW_OP_lit9, DW_OP_lit2, DW_OP_swap, DW_OP_minus, DW_OP_neg}), 7U);
    EXPECT_EQ(value_of({DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot}), 2U);
    EXPECT_EQ(value_of({DW_OP_lit5, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit6}), 5U);
    EXPECT_EQ(value_of({DW_OP_consts, 0x7e, DW_OP_lit1, DW_OP_shra}), UINT64_MAX);
}

TEST(Expression, GivesNothingWhereItCannotKnow) {
    EXPECT_FALSE(value_of({DW_OP_breg3, 0}));
    EXPECT_FALSE(value_of({DW_OP_breg7, 9, DW_OP_deref}));
    EXPECT_FALSE(value_of({DW_OP_lit1, DW_OP_plus}));
    EXPECT_FALSE(value_of({DW_OP_lit1, DW_OP_lit0, DW_OP_div}));
    EXPECT_FALSE(value_of({DW_OP_lit1, DW_OP_skip, 0xfd, 0xff}));
    EXPECT_FALSE(value_of({DW_OP_const4u, 1}));
}

}  // namespace
}  // namespace perfx
