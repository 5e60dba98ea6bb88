// SPDX-License-Identifier: GPL-2.0
// The library that `record --allocations` preloads. It calls the program's own allocator, and logs
// each call for the recorder (log_layout.h). It is plain C, allocates nothing, takes no lock, holds
// no descriptor and leaves errno alone.
//
//   wrappers.c     malloc() and its kin, with the path that most calls take
//   next.c         finds the functions that those wrap
//   log.c          opens a thread's log, stamps it, and waits for room in it
//   obstacles.c    stops the tracking before the program does what would defeat it
//   stacks.c       recognizes a stack, or unwinds it
//   frame_rules.c  reads .eh_frame
//   exec.c         hides LD_PRELOAD from the program, and passes it to the next one
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "log_layout.h"

#pragma GCC visibility push(hidden)

#define EXPORTED __attribute__((visibility("default")))
#define INLINED static inline __attribute__((always_inline))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

// Where a wrapper was called from.
struct call {
    uintptr_t return_address;
    // This is the caller's stack pointer.
    uintptr_t sp;
    // The wrapper has saved the caller's frame pointer here.
    const uintptr_t* fp_slot;
};

// A word of the stack that an unwinding depended on.
struct check {
    const uintptr_t* slot;
    uintptr_t value;
};

// A call with this return address and stack pointer has this stack, if all the checks hold.
struct recent_stack {
    uintptr_t return_address;
    // The count of dlclose() calls is added to this.
    uintptr_t sp;
    const struct check* checks;
    uint32_t check_count;
    uint32_t number;
};

enum { RECENT_STACKS = 512, TENANTS = 256 };

// A fork leaves zeros here, and so the child's first call takes the slow path.
struct thread_log {
    uint64_t head;
    // At this head, the next entry needs a stamp.
    uint64_t limit;
    struct alloc_slot* slot;
    struct stack_cache* stacks;

    // This many entries go between two stamps.
    uint64_t stride;
    uint64_t last_stamp;
    // Up to this head, the ring is known to have room and to be in memory.
    uint64_t room;
    uint64_t populated;

    // A new thread takes over the log of one that has exited.
    struct thread_log* next;
    int owner;
    struct thread_log** home;

    // Each has an address that was allocated lately, above the number of the stack that did it.
    uint64_t tenants[TENANTS];
    struct recent_stack recent[RECENT_STACKS];
};

// A signal's handler can allocate or map in the middle of an entry. So a thread takes its log out
// while it writes, and a handler that finds it taken uses the next, as another thread would.
enum { LOGS_PER_THREAD = 8 };
// None is ever null. One that is taken or not yet open has the limit 0.
extern __thread struct thread_log* own_logs[LOGS_PER_THREAD]
    __attribute__((tls_model("initial-exec")));
extern struct thread_log taken_log;

INLINED struct thread_log* take_log(struct thread_log** home) {
    struct thread_log* log = *home;
    *home = &taken_log;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return log;
}

INLINED void put_log_back(struct thread_log** home, struct thread_log* log) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    *home = log;
}

// The count of dlclose() calls, in bits that no address uses.
extern uintptr_t code_epoch;
enum { CODE_EPOCH_SHIFT = 48 };
// It is null unless this process is tracked, or has been.
extern struct alloc_header* shared;
extern char library_path[64];

// next.c
// clang-format off
#define NEXT_FUNCTIONS(X)                                                                          \
    X(malloc) X(calloc) X(realloc) X(free) X(reallocarray) X(posix_memalign) X(aligned_alloc)      \
    X(memalign) X(valloc) X(pvalloc) X(free_sized) X(free_aligned_sized) X(mallocx) X(rallocx)     \
    X(xallocx) X(dallocx) X(sdallocx) X(mmap) X(munmap) X(mremap) X(dlclose) X(execve) X(execvpe)  \
    X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(execveat) X(_Fork) X(dlopen)    \
    X(prctl) X(seccomp_load)                                                                       \
    X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t) X(_ZnwmSt11align_val_t)        \
    X(_ZnamSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t)                                  \
    X(_ZnamSt11align_val_tRKSt9nothrow_t) X(_ZdlPv) X(_ZdaPv) X(_ZdlPvm) X(_ZdaPvm)                \
    X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t) X(_ZdlPvSt11align_val_t)                       \
    X(_ZdaPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t)                   \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
// clang-format on
#define NEXT_INDEX(name) NEXT_##name,
enum { NEXT_FUNCTIONS(NEXT_INDEX) NEXT_COUNT };

enum next_role {
    NEXT_IS_UNKNOWN,
    // It gets its memory through another of the wrappers, which does the logging.
    NEXT_FORWARDS,
    // It is in the same library as malloc(), and is an entrance of its own.
    NEXT_ALLOCATES,
    // It is the C++ library's plain new or delete, so malloc() or free() does the same.
    NEXT_IS_MALLOC,
};

typedef void (*any_function)(void);
// The first four are never null. Call find_next() before using any other.
extern any_function next_functions[NEXT_COUNT];
extern uint8_t next_roles[NEXT_COUNT];
extern uint32_t program_flags;
#define NEXT(name) ((__typeof__(&name))next_functions[NEXT_##name])

void find_next(void);
bool is_in_the_allocator(uintptr_t code);
bool is_in_libc(uintptr_t code);

INLINED enum next_role role_of(int function) {
    if (unlikely(next_roles[function] == NEXT_IS_UNKNOWN))
        find_next();
    return next_roles[function];
}

// log.c
void start_tracking(void);
void follow_forks(void);
bool is_tracking(void);
// With a gap in its log, the recorder would name the wrong objects. So it is told, and the whole
// process stops logging. After that the library makes no system call of its own.
void stop_tracking(enum alloc_failure failure);
// Returns the earlier mask. Signals that the thread's own instructions raise stay open.
uint64_t block_signals(void);
void restore_signals(uint64_t mask);
void log_new_slowly(const void* address, size_t size, struct call call);
void log_free_slowly(const void* address);
void log_map(const void* address, size_t size, struct call call);
// These bracket a call that itself uses the memory, or gives it to other threads. Either address
// may be null.
void begin_call(void);
void end_reallocation(const void* old, const void* fresh, size_t size, struct call call);
void end_remapping(const void* old, size_t old_size, const void* fresh, size_t size,
                   struct call call);

// An object of this size always gets an exact time, as it can cover many earlier ones.
enum { LARGE_OBJECT = 4096 };

INLINED uint64_t head_of(const void* address, enum alloc_entry_kind kind) {
    return ((uintptr_t)address & ~(uintptr_t)ALLOC_KIND_MASK) | kind;
}

INLINED uint64_t* tenant_of(struct thread_log* log, const void* address) {
    return &log->tenants[(uintptr_t)address / 16 % TENANTS];
}

// An address that passes from one stack to another needs a stamp between the two.
INLINED bool changes_tenant(struct thread_log* log, const void* address, uint32_t stack) {
    const uint64_t difference =
        *tenant_of(log, address) ^ ((uintptr_t)address << ALLOC_STACK_BITS | stack);
    return difference - 1 < (1 << ALLOC_STACK_BITS) - 1;
}

// The ring must have room.
INLINED void append(struct thread_log* log, uint64_t head, uint64_t value) {
    log->slot->entries[log->head++ % ALLOC_RING_ENTRIES] = (struct alloc_entry){head, value};
}

// stacks.c
extern const size_t stack_cache_size;
// Returns the number of the call's stack. If that is new, it appends the frames first.
uint32_t number_of_stack(struct thread_log* log, struct call call);
// The same, but it always appends the frames, under the number 0.
void append_stack(struct thread_log* log, struct call call);

INLINED struct recent_stack* recent_stack_of(struct thread_log* log, struct call call) {
    return &log->recent[(call.return_address ^ call.sp >> 4) % RECENT_STACKS];
}

INLINED bool is_stack_of(const struct recent_stack* recent, struct call call) {
    if (unlikely(recent->return_address != call.return_address ||
                 recent->sp != call.sp + __atomic_load_n(&code_epoch, __ATOMIC_RELAXED)))
        return false;
    // Each check that holds proves that the next one's slot is in a live frame.
    const struct check* check = recent->checks;
    for (uint32_t left = recent->check_count; left > 0; left--, check++) {
        if (unlikely(*check->slot != check->value))
            return false;
    }
    return true;
}

// frame_rules.c
struct frame_rule {
    uintptr_t return_address;
    enum __attribute__((packed)) {
        FRAME_IS_UNKNOWN,
        FRAME_IS_OUTERMOST,
        CFA_FROM_SP,
        CFA_FROM_FP,
        // GCC's frames that realign the stack have it in a slot.
        CFA_IN_SLOT_FROM_FP,
    } cfa;
    enum __attribute__((packed)) { FP_IS_SAME, FP_FROM_CFA, FP_FROM_FP, FP_IS_LOST } fp;
    int32_t cfa_offset;
    int32_t fp_offset;
    int32_t return_offset;
};

// Returns how to find the caller of the function that a return address is in.
struct frame_rule frame_rule_at(uintptr_t return_address);

// exec.c
void hide_from_environment(void);

#pragma GCC visibility pop
