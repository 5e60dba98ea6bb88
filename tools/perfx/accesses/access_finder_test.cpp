// SPDX-License-Identifier: GPL-2.0
#include "accesses/access_finder.h"

#include <gtest/gtest.h>
#include <random>

#include "isa/test_assembler.h"

namespace perfx {
namespace {

constexpr uint64_t code_start = 0x10000, stack_start = 0x7000;
constexpr uint64_t zero_flag = 0x40;

// The registers have perf's numbers.
enum : unsigned { ax, bx, cx, dx, si, di, bp, sp, x86_ip, eflags };
constexpr unsigned arm64_sp = 31, arm64_pc = 32;

// A thread that was interrupted between two pieces of code.
class StoppedThread final : public LiveThread {
public:
    StoppedThread(Architecture architecture, const std::string& before, const std::string& after)
        : architecture_(architecture), finder_(architecture) {
        // The distance to the label is the first word.
        const std::string all = isa::assembled(
            architecture, ".long 9f - 8f; 8: nop; " + before + "; 9: " + after + "; ret");
        code = all.substr(4);
        ip_ = code_start + load<uint32_t>(bytes_of(all).data(), false);
    }

    uint64_t space_of(uint64_t) const override { return 1; }
    size_t read(uint64_t address, std::span<std::byte> into) override {
        const auto word = memory.find(address);
        const Bytes from = word != memory.end() ? std::as_bytes(std::span(&word->second, 1))
                           : address - code_start < code.size()
                               ? bytes_of(code).subspan(address - code_start)
                               : Bytes();
        const size_t size = std::min(from.size(), into.size());
        std::copy_n(from.begin(), size, into.begin());
        return size;
    }
    std::optional<uint64_t> segment_base(isa::MemoryOperand::Segment) override {
        return thread_pointer;
    }

    // The result is as in "exact r8 0x1000", and has any nearby stores after a semicolon.
    std::string sampled(const std::map<unsigned, uint64_t>& registers, uint64_t time = 0) {
        const bool is_x86 = architecture_ == Architecture::x86_64;
        std::array<uint64_t, 33> values{};
        values[is_x86 ? unsigned{x86_ip} : arm64_pc] = ip_;
        values[is_x86 ? unsigned{sp} : arm64_sp] = stack_start;
        for (const auto& [which, value] : registers)
            values.at(which) = value;
        RecordedEvent event{};
        event.attr.sample_regs_user = is_x86 ? 0xff'03ff : 0x1'ffff'ffff;
        Sample sample;
        sample.event = &event;
        sample.misc = PERF_RECORD_MISC_USER;
        sample.ip = ip_;
        sample.time = time;
        sample.user_registers = {
            PERF_SAMPLE_REGS_ABI_64,
            {std::as_bytes(std::span(values)).data(), is_x86 ? 18U : 33U, false}};
        sample.user_stack = std::as_bytes(std::span(stack));
        finder_.distrust_memory();
        std::string text =
            text_of(finder_.find(sample, {CodeRegion::Kind::jit, code_start, UINT32_MAX}, this));
        for (const FoundAccess& store : finder_.nearby_stores())
            text += "; " + text_of(store);
        return text;
    }

    std::string code;
    std::map<uint64_t, uint64_t> memory;
    std::vector<uint64_t> stack;
    std::optional<uint64_t> thread_pointer;

private:
    static std::string text_of(const FoundAccess& found) {
        const std::string finding(name_of(found.details.finding));
        return !found.is_access()
                   ? finding
                   : fmt::format("{} {}{}{}{}{} {:#x}", finding, found.atomic ? "a" : "",
                                 found.reads ? "r" : "", found.writes ? "w" : "",
                                 found.details.width, found.details.is_written_next ? "+" : "",
                                 found.address);
    }

    const Architecture architecture_;
    AccessFinder finder_;
    uint64_t ip_;
};

std::string on_x86(const std::string& before, const std::string& after,
                   const std::map<unsigned, uint64_t>& registers) {
    return StoppedThread(Architecture::x86_64, before, after).sampled(registers);
}

std::string on_arm64(const std::string& before, const std::string& after,
                     const std::map<unsigned, uint64_t>& registers) {
    return StoppedThread(Architecture::arm64, before, after).sampled(registers);
}

TEST(AccessFinder, GivesTheAddressTheWidthAndTheKind) {
    EXPECT_EQ(on_x86("lock addl $1, 8(%rdi,%rsi,4)", "nop", {{di, 0x5000}, {si, 3}}),
              "exact arw4 0x5014");
    EXPECT_EQ(on_x86("push %rax", "nop", {}), "exact w8 0x7000");
    EXPECT_EQ(on_x86("lea 8(%rdi), %rax", "nop", {{di, 8}, {ax, 16}}), "no access");
    EXPECT_EQ(on_x86("vpgatherdd %ymm0, (%rdi,%ymm1,4), %ymm2", "nop", {}),
              "unresolved, vector r4 0x0");
    EXPECT_EQ(on_arm64("ldr w0, [x1, w2, sxtw #2]", "nop", {{1, 0x5000}, {2, 0xffff'ffff}}),
              "exact r4 0x4ffc");
    EXPECT_EQ(on_arm64("ldaddal x0, x2, [x1]", "nop", {{1, 0x2a00'0000'0000'5000}}),
              "exact arw8 0x5000");
    EXPECT_EQ(on_arm64("stp q0, q1, [x1], #32", "nop", {{1, 0x5020}}), "exact w32 0x5000");
}

TEST(AccessFinder, FollowsStringAndThreadLocalOperations) {
    EXPECT_EQ(on_x86("nop", "rep stosq", {{di, 0x5008}, {cx, 5}}), "exact w8 0x5008");
    EXPECT_EQ(on_x86("mov $6, %ecx; rep stosq", "nop", {{di, 0x5030}}), "exact w8 0x5028");
    EXPECT_EQ(on_x86("rep stosq", "nop", {{di, 0x5030}}), "inferred, likely path w8 0x5028");
    EXPECT_EQ(on_x86("xor %ecx, %ecx; rep stosq", "nop", {{di, 0x5030}, {eflags, zero_flag}}),
              "no access");
    EXPECT_EQ(on_x86("lodsq", "nop", {{si, 0x4ff8}, {eflags, 1 << 10}}), "exact r8 0x5000");
    const std::string load_first = "mov $8, %ecx; mov (%rsi), %rax";
    EXPECT_EQ(on_x86(load_first, "rep stosb", {{si, 0x6000}, {di, 0x5000}, {cx, 8}}),
              "exact r8 0x6000");
    EXPECT_EQ(on_x86(load_first, "rep stosb", {{si, 0x6000}, {di, 0x5003}, {cx, 5}}),
              "exact w1 0x5003");
    EXPECT_EQ(on_x86("lock btsq %rax, (%rdi)", "nop", {{di, 0x5000}, {ax, 200}}),
              "exact arw8 0x5018");
    StoppedThread thread(Architecture::x86_64, "incl %fs:-8", "nop");
    EXPECT_EQ(thread.sampled({}), "unresolved, thread-local rw4 0x0");
    thread.thread_pointer = 0x9000;
    EXPECT_EQ(thread.sampled({}), "exact rw4 0x8ff8");
}

TEST(AccessFinder, RecomputesAnOverwrittenBase) {
    EXPECT_EQ(on_x86("mov %rcx, %rax; shr $39, %rax; mov (%rsi,%rax,8), %rax", "nop",
                     {{cx, uint64_t{5} << 39}, {si, 0x5000}, {ax, 77}}),
              "exact r8 0x5028");
    EXPECT_EQ(on_arm64("and x0, x2, #0xff0; madd x0, x0, x3, x1; ldr x0, [x0, #8]", "nop",
                       {{1, 0x5000}, {2, 0x1234}, {3, 2}}),
              "exact r8 0x5468");
    StoppedThread thread(Architecture::x86_64, "mov 8(%rsp), %rax; mov 16(%rax), %rax", "nop");
    thread.stack = {0, 0x5000};
    EXPECT_EQ(thread.sampled({}), "exact r8 0x5010");
    // The second store may have been to the same word as the first.
    EXPECT_EQ(on_x86("mov %rbx, (%rsi); mov %rdi, (%rdx); xor %edx, %edx; mov (%rsi), %rax;"
                     "mov (%rax), %rax",
                     "nop", {{bx, 0x5000}, {si, 0x6000}, {eflags, zero_flag}}),
              "unresolved, overwritten r8 0x0; exact w8 0x6000");
}

TEST(AccessFinder, InfersTheNextRoundOfAChase) {
    const std::string chase = "1: mov 8(%rax), %rax", again = "test %rax, %rax; jne 1b";
    EXPECT_EQ(on_x86(chase, again, {{ax, 0x5000}}), "inferred, next round r8 0x5008");
    EXPECT_EQ(on_x86(chase, again, {{ax, 0}}), "unresolved, overwritten r8 0x0");
    EXPECT_EQ(on_x86(chase, "nop", {{ax, 0x5000}}), "unresolved, overwritten r8 0x0");
    EXPECT_EQ(on_arm64("1: ldr x0, [x0, #8]", "cbnz x0, 1b", {{0, 0x5000}}),
              "inferred, next round r8 0x5008");
}

TEST(AccessFinder, BelievesAPointerInMemoryOnlyWithEvidence) {
    StoppedThread thread(Architecture::x86_64, "mov (%rbx), %rax; mov 8(%rax), %rax", "nop");
    thread.memory = {{0x6000, 0x5000}, {0x5008, 42}};
    EXPECT_EQ(thread.sampled({{bx, 0x6000}, {ax, 42}}), "inferred, from memory r8 0x5008");
    EXPECT_EQ(thread.sampled({{bx, 0x6000}, {ax, 41}}), "unresolved, overwritten r8 0x0");
    EXPECT_EQ(thread.sampled({{bx, 0x6000}, {ax, 41}}, 1'000'000'000),
              "inferred, from memory r8 0x5008");
}

TEST(AccessFinder, TellsTheWaysToABranchTargetApart) {
    const std::string skip = "test $1, %al; je 9f; addq $1, (%rdi)";
    EXPECT_EQ(on_x86(skip, "nop", {{ax, 1}, {di, 0x5000}}), "exact rw8 0x5000");
    EXPECT_EQ(on_x86(skip, "nop", {{ax, 2}, {di, 0x5000}, {eflags, zero_flag}}), "no access");
    EXPECT_EQ(on_x86("jp 9f; addq $1, (%rdi)", "nop", {}), "unresolved, several paths");
    EXPECT_EQ(on_x86("nop", "cmpl $0, (%rdi); je 9b", {{di, 0x5000}, {eflags, zero_flag}}),
              "inferred, likely path r4 0x5000");
    // This is `while (!stop) p->n++`, which is entered at its test.
    EXPECT_EQ(on_x86("jmp 9f; 1: lock incq (%rdi)", "movzbl (%rsi), %eax; test %al, %al; je 1b",
                     {{di, 0x5000}}),
              "inferred, likely path arw8 0x5000");
    EXPECT_EQ(on_x86("mov (%rdi), %rax; call 8b", "nop", {}), "no access");

    // arm64's flags are not sampled, and follow from the comparison.
    const std::string below = "cmp w0, #5; b.lo 9f; str x2, [x1]";
    EXPECT_EQ(on_arm64(below, "nop", {{0, 5}, {1, 0x5000}}), "exact w8 0x5000");
    EXPECT_EQ(on_arm64(below, "nop", {{0, 4}, {1, 0x5000}}), "no access");
    EXPECT_EQ(on_arm64("tbnz x0, #40, 9f; str x2, [x1]", "nop", {{0, uint64_t{1} << 40}}),
              "no access");
}

TEST(AccessFinder, FindsTheStoresThatAreSureToRun) {
    EXPECT_EQ(on_x86("mov (%rdi), %rax", "inc %rax; mov %rax, (%rdi)", {{di, 0x5000}}),
              "exact r8+ 0x5000");
    EXPECT_EQ(on_x86("movl $1, 4(%rdi); add $64, %rdi", "movb $1, (%rdi)", {{di, 0x5040}}),
              "no access; exact w1 0x5040; exact w4 0x5004");
    const std::string guarded = "test %rax, %rax; je 1f; mov %rax, (%rdi); 1:nop";
    EXPECT_EQ(on_x86("mov (%rdi), %rax", guarded, {{di, 0x5000}, {ax, 0}}), "exact r8 0x5000");
    EXPECT_EQ(on_x86("mov (%rdi), %rax", guarded, {{di, 0x5000}, {ax, 1}}), "exact r8+ 0x5000");
    EXPECT_EQ(on_x86("mov (%rdi), %rax", "mov (%rsi), %rax;" + guarded, {{di, 0x5000}, {ax, 1}}),
              "exact r8 0x5000");
}

TEST(AccessFinder, ReadsCodeAgainThatAJitMayHaveChanged) {
    StoppedThread thread(Architecture::x86_64, "mov (%rdi), %rax", "nop");
    EXPECT_EQ(thread.sampled({{di, 0x5000}, {si, 0x6000}}), "exact r8 0x5000");
    thread.code = StoppedThread(Architecture::x86_64, "mov %rax, (%rsi)", "nop").code;
    for (const char* answer :
         {"unresolved, unreadable code", "unresolved, unreadable code", "exact w8 0x6000"})
        EXPECT_EQ(thread.sampled({{di, 0x5000}, {si, 0x6000}}), answer);
}

TEST(AccessFinder, TakesAnyBytesForCode) {
    std::mt19937_64 random(1);
    for (const Architecture architecture : {Architecture::x86_64, Architecture::arm64}) {
        StoppedThread thread(architecture, ".fill 60, 1, 0", "nop");
        std::set<char> kinds;
        for (int round = 0; round < 100; round++) {
            thread.code.resize(128);
            std::ranges::generate(thread.code, [&] { return static_cast<char>(random()); });
            thread.sampled({});
            thread.sampled({});
            kinds.insert(thread.sampled({{0, random()}, {1, random()}, {5, random()}})[0]);
        }
        EXPECT_TRUE(kinds.contains('e') && kinds.contains('n'));
    }
}

}  // namespace
}  // namespace perfx
