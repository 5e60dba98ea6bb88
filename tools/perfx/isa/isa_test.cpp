// SPDX-License-Identifier: GPL-2.0
#include <gtest/gtest.h>
#include <vector>

#include "isa/test_assembler.h"

namespace perfx::isa {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

// An access is "rw8 [base+index<<shift+displacement]", and the written registers follow "->".
std::string described(const Instruction& instruction) {
    constexpr const char* flows[] = {"", "call ", "jump ", "branch ", "ret ", "trap "};
    constexpr const char* kinds[] = {"",        "stack ",    "string ", "masked ",
                                     "gather ", "scalable ", "bits "};
    constexpr const char *segments[] = {"", "fs:", "gs:"}, *extends[] = {"", "u", "s"};
    std::string text = flows[static_cast<int>(instruction.flow)];
    if (instruction.repeated)
        text += "rep ";
    for (const MemoryOperand& each : instruction.accesses()) {
        text += fmt::format("{}{}{}{}{} {}[", each.atomic ? "atomic " : "",
                            kinds[static_cast<int>(each.kind)], each.reads ? "r" : "",
                            each.writes ? "w" : "", each.width,
                            segments[static_cast<int>(each.segment)]);
        if (each.base != no_register)
            text += fmt::format("r{}", each.base);
        if (each.index != no_register)
            text += fmt::format("+r{}{}<<{}", each.index, extends[static_cast<int>(each.extend)],
                                each.shift);
        text += fmt::format("{:+}]{} ", each.displacement, each.address_bits == 32 ? "/32" : "");
        if (each.writeback != 0)
            text += fmt::format("by {} ", each.writeback);
        if (each.writeback_register != no_register)
            text += fmt::format("by r{} ", each.writeback_register);
    }
    text += "->";
    for (Register number = 0; number < register_count; number++)
        text += instruction.writes(number) ? fmt::format(" {}", number) : "";
    return text;
}

// Each instruction is taken to be at 0x1000.
template <typename Describe>
void check_cases(Architecture architecture, const Cases& cases, Describe describe) {
    std::string source;
    for (const auto& each : cases)
        source += each.first + "\n";
    const std::string code = assembled(architecture, source);
    Bytes rest = bytes_of(code);
    for (const auto& [line, expected] : cases) {
        const auto instruction = decode(architecture, rest, 0x1000);
        ASSERT_TRUE(instruction) << line;
        EXPECT_EQ(describe(*instruction, rest), expected.empty() ? line : expected) << line;
        EXPECT_FALSE(decode(architecture, rest.first(instruction->length - 1), 0)) << line;
        rest = rest.subspan(instruction->length);
    }
    EXPECT_TRUE(rest.empty());
}

void check_meanings(Architecture architecture, const Cases& cases) {
    check_cases(architecture, cases,
                [](const Instruction& instruction, Bytes) { return described(instruction); });
}

// Where nothing else is expected, the text is the assembler's input.
void check_texts(Architecture architecture, Syntax syntax, const Cases& cases) {
    check_cases(architecture, cases, [&](const Instruction&, Bytes code) {
        const Text text = disassemble(architecture, code, 0x1000, syntax);
        return text.operands.empty() ? text.mnemonic : text.mnemonic + " " + text.operands;
    });
}

TEST(Isa, KnowsArchitecturesByTheirNames) {
    EXPECT_EQ(architecture_of_elf(EM_AARCH64), Architecture::arm64);
    EXPECT_EQ(architecture_of_elf(EM_386), std::nullopt);
    EXPECT_EQ(architecture_of_uname("x86_64"), Architecture::x86_64);
    EXPECT_EQ(architecture_of_uname("armv7l"), std::nullopt);
}

TEST(Isa, DecodesX86) {
    check_meanings(Architecture::x86_64,
                   {{"mov -8(%rbx,%rcx,4),%edx", "r4 [r3+r2<<2-8] -> 1"},
                    {"mov (%esi),%ah", "r1 [r4+0]/32 -> 0"},
                    {"movups %xmm0,(%rdi)", "w16 [r5+0] ->"},
                    {"mov %fs:40,%r9", "r8 fs:[+40] -> 9"},
                    {"incl 16(%rip)", "rw4 [+4118] ->"},
                    {"lock cmpxchg %rcx,(%r15)", "atomic rw8 [r15+0] -> 0"},
                    {"xchg %esi,(%rdi)", "atomic rw4 [r5+0] -> 4"},
                    {"lea (%rax,%rax),%rbp", "-> 6"},
                    {"nopl (%rax)", "->"},
                    {"prefetcht0 (%rax)", "->"},
                    {"rep movsb", "rep string w1 [r5+0] string r1 [r4+0] -> 2 4 5"},
                    {"scasb", "string r1 [r5+0] -> 5"},
                    {"push (%rax)", "r8 [r0+0] stack w8 [r7-8] by -8 -> 7"},
                    {"pop %rbx", "stack r8 [r7+0] by 8 -> 3 7"},
                    {"leave", "stack r8 [r6+0] -> 6 7"},
                    {"call *8(%rax)", "call r8 [r0+8] stack w8 [r7-8] by -8 -> 7"},
                    {"ret", "ret stack r8 [r7+0] by 8 -> 7"},
                    {"jne .", "branch ->"},
                    {"ud2", "trap ->"},
                    {"syscall", "-> 0 2 11"},
                    {"bts %rax,(%rdi)", "bits rw8 [r5+0] ->"},
                    {"vmovdqu8 64(%rsi),%zmm1{%k1}", "masked r64 [r4+64] ->"},
                    {"vpgatherdd %ymm0,(%rdi,%ymm1,4),%ymm2", "gather r4 [r5+0] ->"}});
}

TEST(Isa, DecodesArm64) {
    check_meanings(Architecture::arm64,
                   {{"ldr x0, [x1, #24]", "r8 [r1+24] -> 0"},
                    {"ldrsh w0, [x1, w2, sxtw #1]", "r2 [r1+r2s<<1+0] -> 0"},
                    {"str q0, [x1, x2, lsl #4]", "w16 [r1+r2<<4+0] ->"},
                    {"ldrb w3, [x4], #-1", "r1 [r4+0] by -1 -> 3 4"},
                    {"stp x29, x30, [sp, #-32]!", "w16 [r31-32] by -32 -> 31"},
                    {"ldpsw x1, xzr, [x2, #8]", "r8 [r2+8] -> 1"},
                    {"ldr w5, .+8", "r4 [+4104] -> 5"},
                    {"ldaddal w1, w2, [x3]", "atomic rw4 [r3+0] -> 2"},
                    {"casp x0, x1, x2, x3, [x4]", "atomic rw16 [r4+0] -> 0 1"},
                    {"stlxr w7, x1, [x2]", "atomic w8 [r2+0] -> 7"},
                    {"ldar x1, [x2]", "r8 [r2+0] -> 1"},
                    {"ldapur w1, [x2, #-4]", "r4 [r2-4] -> 1"},
                    {"ldraa x1, [x2, #-16]!", "r8 [r2-16] by -16 -> 1 2"},
                    {"ld1 {v0.16b, v1.16b}, [x0], x9", "r32 [r0+0] by r9 -> 0"},
                    {"ld1w {z0.s}, p0/z, [x1, x2, lsl #2]", "scalable r0 [r1+r2<<2+0] ->"},
                    {"st1d {z0.d}, p0, [x1, z1.d]", "gather w8 [+0] ->"},
                    {"prfm pldl1keep, [x0]", "->"},
                    {"cmp x0, #1", "->"},
                    {"and sp, x0, #-16", "-> 31"},
                    {"fmov x4, d0", "-> 4"},
                    {"fmov d4, x0", "->"},
                    {"blraa x1, x2", "call -> 30"},
                    {"tbz x0, #3, .", "branch ->"},
                    {"retaa", "ret ->"},
                    {"brk #1", "trap ->"}});
}

TEST(Isa, WritesX86AsObjdumpDoes) {
    check_texts(Architecture::x86_64, Syntax::att,
                {{"movzbl -0x8(%rbx,%rcx,1),%edx", ""},
                 {"lock addl $0xffffffff,0x4(%rbp)", ""},
                 {"mov %fs:0x28,%rax", ""},
                 {"lea 0x10(%rip),%rdi", ""},
                 {"call *0x8(%rax)", ""},
                 {"jmp *%rax", ""},
                 {"cmovae %esi,%eax", ""},
                 {"sete (%rdi)", ""},
                 {"shlq %cl,(%rdi)", ""},
                 {"cltq", ""},
                 {"fldt (%rsp)", ""},
                 {"fxch %st(2)", ""},
                 {"rep movsq", ""},
                 {"vaddps %zmm1,%zmm2,%zmm3{%k1}", ""},
                 {"jne .-16", "jne ff0"}});
    check_texts(Architecture::x86_64, Syntax::intel,
                {{"movzbl -8(%rbx,%rcx,4),%edx", "movzx edx,BYTE PTR [rbx+rcx*4-0x8]"},
                 {"call .+32", "call 1020"}});
}

TEST(Isa, WritesArm64AsObjdumpDoes) {
    check_texts(Architecture::arm64, Syntax::att,
                {{"add x0, sp, #0x10", ""},
                 {"stp x29, x30, [sp, #-32]!", ""},
                 {"ldaddal w1, w2, [x3]", ""},
                 {"paciasp", ""},
                 {"bti c", ""},
                 {"mrs x1, tpidr_el0", ""},
                 {"cset w0, cc", ""},
                 {"ld1w {z0.s}, p0/z, [x1, x2, lsl #2]", ""},
                 {"b.cs .-16", "b.cs ff0"},
                 {"tbz w0, #3, .+8", "tbz w0, #3, 1008"},
                 {"ldr x5, .+8", "ldr x5, 1008"},
                 {".inst 0xb0000000", "adrp x0, 2000"}});
}

TEST(Isa, StepsOverWhatIsNoInstruction) {
    const Text x86 = disassemble(Architecture::x86_64, bytes_of("\x06\x90"), 0);
    EXPECT_EQ(x86.mnemonic, "(bad)");
    EXPECT_EQ(x86.length, 1);
    const Text arm64 = disassemble(Architecture::arm64, bytes_of("\xff\xff\xff\xff"), 0);
    EXPECT_EQ(arm64.mnemonic + " " + arm64.operands, ".inst 0xffffffff");
    EXPECT_EQ(disassemble(Architecture::arm64, bytes_of("ab"), 0).length, 2);
}

}  // namespace
}  // namespace perfx::isa
