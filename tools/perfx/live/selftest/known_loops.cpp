// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/known_loops.h"

#include "live/selftest/check.h"

#if defined(__x86_64__) || defined(__aarch64__)

// A loop's end label comes before its return, which on x86 is a load from the stack.
#define PERFX_LOOP(name, body)                                      \
    asm(".pushsection .text\n.balign 64\n"                          \
        ".globl " name ", " name "_end\n.hidden " name ", " name    \
        "_end\n"                                                    \
        ".type " name ", %function\n" name ":\n1:\n" body "\n" name \
        "_end:"                                                     \
        "\nret\n.size " name ", . - " name "\n.popsection")

#ifdef __x86_64__
PERFX_LOOP("perfx_empty_loop", "sub $1, %rdi\n jnz 1b");
PERFX_LOOP("perfx_load_loop", ".rept 16\n mov (%rdi), %rdi\n .endr\n sub $1, %rsi\n jnz 1b");
PERFX_LOOP("perfx_store_loop", ".rept 16\n mov %rsi, (%rdi)\n .endr\n sub $1, %rsi\n jnz 1b");
#else
PERFX_LOOP("perfx_empty_loop", "subs x0, x0, #1\n b.ne 1b");
PERFX_LOOP("perfx_load_loop", ".rept 16\n ldr x0, [x0]\n .endr\n subs x1, x1, #1\n b.ne 1b");
PERFX_LOOP("perfx_store_loop", ".rept 16\n str x1, [x0]\n .endr\n subs x1, x1, #1\n b.ne 1b");
#endif

#pragma GCC visibility push(hidden)
extern "C" {
void perfx_empty_loop(uint64_t turns);
void perfx_load_loop(const void* node, uint64_t turns);
void perfx_load_loop_end();
void perfx_store_loop(void* word, uint64_t turns);
void perfx_store_loop_end();
}
#pragma GCC visibility pop

namespace perfx {

void require_known_loops() {}

void run_empty_loop(uint64_t turns) {
    perfx_empty_loop(turns);
}

void run_load_loop(const void* node, uint64_t turns) {
    perfx_load_loop(node, turns);
}

LoopCode load_loop_code() {
    return {reinterpret_cast<uintptr_t>(perfx_load_loop),
            reinterpret_cast<uintptr_t>(perfx_load_loop_end)};
}

void run_store_loop(void* word, uint64_t turns) {
    perfx_store_loop(word, turns);
}

LoopCode store_loop_code() {
    return {reinterpret_cast<uintptr_t>(perfx_store_loop),
            reinterpret_cast<uintptr_t>(perfx_store_loop_end)};
}

void flush_line(const void* address) {
#ifdef __x86_64__
    asm volatile("clflush (%0)" : : "r"(address) : "memory");
#else
    asm volatile("dc civac, %0" : : "r"(address) : "memory");
#endif
}

void wait_for_flushes() {
#ifdef __x86_64__
    asm volatile("mfence; lfence" : : : "memory");
#else
    asm volatile("dsb sy; isb" : : : "memory");
#endif
}

}  // namespace perfx

#else

namespace perfx {

void require_known_loops() {
    throw CannotCheck("the built-in loops are for x86-64 and arm64");
}

void run_empty_loop(uint64_t) {
    require_known_loops();
}

void run_load_loop(const void*, uint64_t) {
    require_known_loops();
}

LoopCode load_loop_code() {
    return {};
}

void run_store_loop(void*, uint64_t) {
    require_known_loops();
}

LoopCode store_loop_code() {
    return {};
}

void flush_line(const void*) {}

void wait_for_flushes() {}

}  // namespace perfx

#endif
