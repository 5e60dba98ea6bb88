// SPDX-License-Identifier: GPL-2.0
// Loops in assembly, so that neither the compiler nor a sanitizer changes what they execute.
#pragma once

#include <cstdint>

namespace perfx {

// Throws CannotCheck on an architecture that has none. Running one there does so too.
void require_known_loops();

// Where a loop's instructions are in this process.
struct LoopCode {
    uint64_t start = 0;
    uint64_t end = 0;

    bool contains(uint64_t address) const { return address >= start && address < end; }
};

// Each turn is two instructions, of which one is a branch. There is at least one turn.
void run_empty_loop(uint64_t turns);

// Each turn of the next two is this many accesses, and the two instructions above. So nearly every
// operation that IBS or SPE picks is an access, and a skid of one instruction stays in the loop.
inline constexpr uint64_t accesses_in_a_turn = 16;

// Follows a list in which each node is the address of the next.
void run_load_loop(const void* node, uint64_t turns);
LoopCode load_loop_code();

// Writes the eight bytes at `word` again and again.
void run_store_loop(void* word, uint64_t turns);
LoopCode store_loop_code();

// Takes a line out of every cache. That is certain only after wait_for_flushes().
void flush_line(const void* address);
void wait_for_flushes();

}  // namespace perfx
