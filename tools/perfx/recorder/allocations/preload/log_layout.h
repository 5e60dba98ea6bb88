// SPDX-License-Identifier: GPL-2.0
// The memory that the preloaded library shares with the recorder. This header is C and C++.
//
// It is one file without a name: a header, and then a slot for each thread's log. A log is a ring
// that its thread fills with plain stores, so nothing is lost when the thread dies.
//
// Reading a clock costs more than malloc() does. So most entries have no time, and are only known
// to lie between the stamps before and after them.
#pragma once

#include <stdint.h>
#include <time.h>

enum {
    // Offsets in the file are multiples of the largest page size.
    ALLOC_PAGE = 64 << 10,
    ALLOC_RING_ENTRIES = 1 << 17,
    ALLOC_SLOT_SIZE = ALLOC_PAGE + 16 * ALLOC_RING_ENTRIES,
    ALLOC_MOST_SLOTS = 8192,
    ALLOC_MOST_NOTICES = 1024,
    ALLOC_MOST_FRAMES = 128,
    // Each log numbers its own stacks, and can give a number to another stack later.
    ALLOC_STACK_BITS = 14,
};

// The low three bits of an entry's head. An address has the other bits.
enum alloc_entry_kind {
    ALLOC_FREE = 0,
    // For these two and ALLOC_UNMAP, the value is a size, above the number of a stack.
    ALLOC_NEW = 1,
    ALLOC_MAP = 2,
    ALLOC_UNMAP = 3,
    // The value is a time in ticks, and the head has alloc_entry_flags.
    ALLOC_STAMP = 4,
    // The value is a return address.
    ALLOC_FRAME = 5,
    // It ends the frames of a stack. The value is a count of dlclose() calls, above its number.
    ALLOC_STACK = 6,
    ALLOC_KIND_MASK = 7,
};

enum alloc_entry_flags {
    // The entry after this stamp is of that very time.
    ALLOC_STAMP_IS_EXACT = 8,
    // A call has begun that uses the memory, and its entries come only when it returns.
    ALLOC_STAMP_STARTS_CALL = 16,
    ALLOC_STACK_IS_WHOLE = 8,
};

struct alloc_entry {
    uint64_t head;
    uint64_t value;
};

enum alloc_program_flags { ALLOC_HAS_OWN_MALLOC = 1, ALLOC_IS_GO = 2 };

struct alloc_slot {
    // These two count entries. The recorder writes the first, and the thread the second.
    uint64_t tail;
    uint64_t own_line[15];
    uint64_t head;

    // When the library was loaded. A forked child has its parent's.
    uint64_t image;
    uint64_t opened;
    int32_t pid;
    uint32_t program_flags;

    char padding[ALLOC_PAGE - 20 * 8];
    struct alloc_entry entries[ALLOC_RING_ENTRIES];
};

enum alloc_slot_state { ALLOC_SLOT_FREE, ALLOC_SLOT_CLAIMED, ALLOC_SLOT_OPEN };

// Why a process has stopped logging.
enum alloc_failure {
    ALLOC_NO_FAILURE,
    ALLOC_NO_SLOT,
    ALLOC_NO_MEMORY,
    ALLOC_RECORDER_STALLED,
    // The pid is that of the parent, since the process does not know its own.
    ALLOC_IN_OTHER_NAMESPACE,
    ALLOC_NESTED_TOO_DEEPLY,
    ALLOC_FORKED_IN_ENTRY,
    ALLOC_BINDS_DEEPLY,
    ALLOC_CONFINED,
};

struct alloc_notice {
    uint64_t ticks;
    int32_t pid;
    // It is written last.
    uint32_t failure;
};

// Tells one file from another.
struct alloc_file {
    uint64_t device;
    uint64_t inode;
};

struct alloc_header {
    // These never change.
    int32_t recorder;
    uint32_t slot_count;
    // Ticks are nanoseconds of this clock, or with -1, those of the CPU's counter.
    int32_t clock;
    uint32_t ticks_per_microsecond;
    struct alloc_file library;
    struct alloc_file loader;

    uint32_t is_over;
    // The recorder counts this up while it runs.
    uint32_t heartbeat;
    // The recorder waits on this futex, which a thread sets when its ring is filling.
    uint32_t is_wanted;
    uint32_t opened_slots;
    uint32_t notice_count;
    struct alloc_notice notices[ALLOC_MOST_NOTICES];
    uint8_t slot_states[ALLOC_MOST_SLOTS];
};

static inline uint64_t alloc_ticks(int32_t clock) {
    uint64_t ticks = 0;
    if (clock >= 0) {
        struct timespec now = {0, 0};
        clock_gettime(clock, &now);
        return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    }
#if defined(__x86_64__)
    ticks = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
    return ticks;
}
