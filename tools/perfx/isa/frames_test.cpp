// SPDX-License-Identifier: GPL-2.0
#include "isa/frames.h"

#include <dlfcn.h>
#include <fstream>
#include <gtest/gtest.h>
#include <sstream>

#include "isa/test_assembler.h"

namespace perfx::isa {
namespace {

CodeReader reader_of(const std::string& code) {
    return [&code](uint64_t address) {
        return address < code.size() ? bytes_of(code).subspan(address) : Bytes();
    };
}

// This is the CFA, the return address's place, and the slots of the saved registers.
std::string rule_text(Architecture architecture, const std::optional<FrameRule>& rule) {
    if (!rule)
        return "?";
    std::string text = fmt::format(
        "{}+{}", rule->cfa_register == stack_pointer(architecture) ? "sp" : "fp", rule->cfa_offset);
    if (rule->return_address.place == SavedRegister::Place::in_register)
        text += fmt::format(" ra=r{}", rule->return_address.number);
    else if (architecture == Architecture::arm64 || rule->return_address.offset != -8)
        text += fmt::format(" ra{}", rule->return_address.offset);
    for (Register number = 0; number < register_count; number++) {
        if (rule->registers[number].place == SavedRegister::Place::on_stack)
            text += fmt::format(" r{}{}", number, rule->registers[number].offset);
    }
    return text;
}

// Each line has one instruction, and after a bar it may have the rule from just before it.
void check_rules(Architecture architecture, const std::string& listing) {
    std::string source;
    std::vector<std::string> lines;
    std::istringstream stream(listing);
    for (std::string line; std::getline(stream, line);) {
        source += line.substr(0, line.find('|')) + "\n";
        if (!line.empty())
            lines.push_back(line);
    }
    const std::string code = assembled(architecture, source);
    uint64_t address = 0;
    for (const std::string& line : lines) {
        if (const size_t bar = line.find("| "); bar != std::string::npos) {
            EXPECT_EQ(
                rule_text(architecture, follow_to_return(architecture, reader_of(code), address)),
                line.substr(bar + 2))
                << line;
        }
        address += disassemble(architecture, reader_of(code)(address), address).length;
    }
}

TEST(Frames, FollowsX86ProloguesAndEpilogues) {
    check_rules(Architecture::x86_64, R"(
        push %rbx               | sp+8
        sub $32,%rsp            | sp+16 r3-16
     1: call *%rax              | sp+48 r3-16
        dec %ebx                | sp+48 r3-16
        jne 1b                  | sp+48 r3-16
        add $32,%rsp            | sp+48 r3-16
        pop %rbx                | sp+16 r3-16
        ret                     | sp+8
        push %rbp               | sp+8
        mov %rsp,%rbp           | sp+16 r6-16
        push %r12               | fp+16 r6-16
        sub %rax,%rsp           | fp+16 r6-16 r12-24
        mov -8(%rbp),%r12       | fp+16 r6-16 r12-24
        leave                   | fp+16 r6-16
        ret                     | sp+8
        pop %rdi                | sp+8
        syscall                 | sp+0 ra=r5
        push %rdi               | sp+0 ra=r5
        ret                     | sp+8)");
}

TEST(Frames, FollowsX86TailCallsAndStubs) {
    check_rules(Architecture::x86_64, R"(
     1: push 0x102(%rip)        | sp+16
        jmp *0x104(%rip)        | sp+24
        jmp *0x200(%rip)        | sp+8
        push $7                 | sp+8
        jmp 1b                  | sp+16
        pop %rbx                | sp+16 r3-16
        jmp *%rax)");
}

TEST(Frames, InventsNoX86Frame) {
    check_rules(Architecture::x86_64, R"(
        pop %r12                | ?
        jmp *(,%rax,8)          | ?
     1: jmp 1b                  | ?
        add %rax,%rsp           | ?
        ret
        call *%rax              | ?
        push %rbx               | sp+8
        pop %rbx
        ret
     2: ud2                     | ?
        call 2b                 | ?
        pop %rbx
        ret
        mov %r12,%rdi           | ?
        call *%rax
        pop %rbx
        ret
     3: sub $4096,%rsp          | ?
        cmp %r11,%rsp           | ?
        jne 3b                  | ?
        add $65536,%rsp         | sp+65544
        ret
        je 4f                   | ?
        pop %rax
        ret
     4: ret
        call *%rax              | ?
        jmp 5f                  | sp+16
        .skip 8000; 5: pop %rax; ret)");
}

TEST(Frames, FollowsArm64) {
    check_rules(Architecture::arm64, R"(
        paciasp                         | sp+0 ra=r30
        stp x29, x30, [sp, #-32]!       | sp+0 ra=r30
        mov x29, sp                     | sp+32 ra-24 r29-32
        str x19, [sp, #16]              | sp+32 ra-24 r29-32
        mov x12, #8192                  | sp+32 ra-24 r19-16 r29-32
        sub sp, sp, x12                 | ?
        blr x0                          | sp+8224 ra-24 r19-16 r29-32
        add sp, sp, #2, lsl #12         | sp+8224 ra-24 r19-16 r29-32
        ldr x19, [sp, #16]              | sp+32 ra-24 r19-16 r29-32
        ldp x29, x30, [sp], #32         | sp+32 ra-24 r29-32
        retaa                           | sp+0 ra=r30
        blr x0                          | ?
        stp x29, x30, [sp, #-16]!       | sp+0 ra=r30
        mov x29, sp                     | sp+16 ra-8 r29-16
        sub sp, sp, x0                  | fp+16 ra-8 r29-16
        mov sp, x29                     | fp+16 ra-8 r29-16
        ldp x29, x30, [sp], #16         | sp+16 ra-8 r29-16
        br x1                           | ?
        str x30, [sp, #-48]!            | sp+0 ra=r30
        stur x29, [sp, #-8]             | sp+48 ra-48
        sub x29, sp, #8                 | sp+48 ra-48 r29-56
        ldp x29, x30, [sp, #-8]         | sp+48 ra-48 r29-56
        add sp, sp, #48                 | sp+48 ra=r30
        ret                             | sp+0 ra=r30
        stp x16, x30, [sp, #-16]!       | sp+0 ra=r30
        adrp x16, 0                     | sp+16 ra=r30
        ldr x17, [x16, #16]
        add x16, x16, #16
        br x17                          | sp+16 ra=r30
        adrp x16, 0                     | sp+0 ra=r30
        ldr x17, [x16, #24]
        add x16, x16, #24
        br x17                          | sp+0 ra=r30)");
}

TEST(Frames, DoesNotTakeTheNextFunctionForACaller) {
    for (const Architecture architecture : {Architecture::x86_64, Architecture::arm64}) {
        const std::string code = assembled(architecture, "nop; ret");
        EXPECT_TRUE(follow_to_return(architecture, reader_of(code), 0));
        EXPECT_FALSE(follow_to_return(architecture, reader_of(code), 0, true));
    }
}

// The C++ library has much cold code that ends in calls which never return.
TEST(Frames, AgreesWithTheTablesOfTheCppLibrary) {
    Dl_info library;
    ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "_ZSt9terminatev"), &library), 0);
    std::ostringstream contents;
    contents << std::ifstream(library.dli_fname).rdbuf();
    // The library's code has the same addresses as its offsets in the file.
    const std::string file = contents.str();
    const auto architecture =
        architecture_of_elf(ByteReader(bytes_of(file)).read<Elf64_Ehdr>().e_machine);
    if (!architecture)
        FAIL() << "the library is for another architecture";

    std::istringstream rows(
        output_of_command(fmt::format("readelf -wN --debug-dump=frames-interp '{}' | sed -nE "
                                      "'s/^([0-9a-f]{{16}}) r?sp\\+([0-9]+) .*/\\1 \\2/p'",
                                      library.dli_fname)));
    int all = 0, known = 0, offset = 0;
    uint64_t address = 0;
    for (int row = 0; rows >> std::hex >> address >> std::dec >> offset; row++) {
        // A nop at the start of a row is padding that never runs.
        if (row % 7 != 0 || address == 0 ||
            disassemble(*architecture, reader_of(file)(address), address)
                .mnemonic.starts_with("nop"))
            continue;
        all++;
        const auto rule = follow_to_return(*architecture, reader_of(file), address);
        if (rule && rule->cfa_register == stack_pointer(*architecture)) {
            known++;
            EXPECT_EQ(rule->cfa_offset, offset) << std::hex << address;
        }
    }
    EXPECT_GT(all, 1000);
    EXPECT_GT(known, all * 3 / 4);
}

TEST(Frames, FindsTheEndOfACall) {
    const auto ends = [](Architecture architecture, std::string_view source) {
        return ends_with_call(architecture, bytes_of(assembled(architecture, source)));
    };
    for (const char* call : {"call .", "call *%r11", "call *0x1000(%r12,%rax,8)"})
        EXPECT_TRUE(ends(Architecture::x86_64, call)) << call;
    EXPECT_FALSE(ends(Architecture::x86_64, "call .; nop"));
    EXPECT_FALSE(ends(Architecture::x86_64, "jmp *%rax"));
    EXPECT_TRUE(ends(Architecture::arm64, "nop; blr x1"));
    EXPECT_FALSE(ends(Architecture::arm64, "bl .; b ."));
}

TEST(Frames, FindsTheSignalTrampoline) {
    const auto places = [](Architecture architecture, std::string_view source) {
        const std::string code = assembled(architecture, source);
        std::vector<uint64_t> found;
        for (uint64_t address = 0; address <= code.size(); address++) {
            if (is_signal_return(architecture, reader_of(code), address))
                found.push_back(address);
        }
        return found;
    };
    using Places = std::vector<uint64_t>;
    EXPECT_EQ(places(Architecture::x86_64,
                     "mov $15,%rax; syscall; mov $15,%eax; syscall; mov $14,%eax; syscall"),
              (Places{0, 7, 9, 14}));
    EXPECT_EQ(places(Architecture::arm64, "nop; mov x8, #139; svc #0; svc #0"), (Places{4, 8}));
}

}  // namespace
}  // namespace perfx::isa
