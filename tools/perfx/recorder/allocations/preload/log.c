// SPDX-License-Identifier: GPL-2.0
// A thread's log: how it is opened, when it gets a stamp, and what happens when it is full.
//
// System calls are made directly, since the program or a sanitizer may have wrapped libc's.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload.h"

enum {
    // One call logs at most a stack, two other entries and two stamps.
    MOST_PER_CALL = ALLOC_MOST_FRAMES + 8,
    // The stride keeps stamps about a microsecond apart, which costs a few percent.
    LONGEST_STRIDE = 256,
    RESERVE = MOST_PER_CALL + LONGEST_STRIDE,
    ROOM_STEP = ALLOC_RING_ENTRIES / 4,
    // A recorder that shows no life for this many pauses is given up.
    PAUSE_NS = 50 * 1000,
    MOST_IDLE_PAUSES = 20 * 1000,
    // A new thread asks about at most this many others whether they have exited.
    MOST_PROBES = 16,
    // The logs take at most this part of a limit on the address space.
    SHARE_OF_ADDRESSES = 8,
};

// A fork leaves zeros here.
struct process {
    int pid;
    uint32_t log_count;
    struct thread_log* logs;
    struct thread_log* next_to_probe;
};

static struct thread_log no_log;
struct thread_log taken_log;
__thread struct thread_log* own_logs[LOGS_PER_THREAD]
    __attribute__((tls_model("initial-exec"))) = {[0 ... LOGS_PER_THREAD - 1] = &no_log};

struct alloc_header* shared;
char library_path[64];
static struct process* process;
// A child finds its parent's here.
static int last_pid;
static bool has_stopped;
// These are copied from the header, whose cache line the recorder keeps writing.
static int32_t tick_clock;
static uint64_t microsecond;
static uint64_t image;

static void* map_wiped_on_fork(size_t size) {
    void* memory = (void*)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    syscall(SYS_madvise, memory, size, MADV_NOHUGEPAGE);
    syscall(SYS_madvise, memory, size, MADV_DONTDUMP);
    if (syscall(SYS_madvise, memory, size, MADV_WIPEONFORK) == 0)
        return memory;
    syscall(SYS_munmap, memory, size);
    return NULL;
}

uint64_t block_signals(void) {
    const uint64_t blocked =
        ~(uint64_t)(1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1) | 1 << (SIGSYS - 1));
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof(before));
    return before;
}

void restore_signals(uint64_t mask) {
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

void stop_tracking(enum alloc_failure failure) {
    if (!shared || __atomic_exchange_n(&has_stopped, true, __ATOMIC_RELAXED))
        return;
    const uint32_t index = __atomic_fetch_add(&shared->notice_count, 1, __ATOMIC_RELAXED);
    if (index >= ALLOC_MOST_NOTICES)
        return;
    shared->notices[index].ticks = alloc_ticks(tick_clock);
    shared->notices[index].pid = last_pid;
    __atomic_store_n(&shared->notices[index].failure, failure, __ATOMIC_RELEASE);
}

bool is_tracking(void) {
    return shared && !__atomic_load_n(&has_stopped, __ATOMIC_RELAXED) && !shared->is_over;
}

// Returns whether the process is tracked.
static bool notice_process(void) {
    if (is_tracking() && process->pid == 0) {
        // The first process of a PID namespace has its parent outside.
        if (syscall(SYS_getppid) == 0)
            stop_tracking(ALLOC_IN_OTHER_NAMESPACE);
        else
            last_pid = process->pid = (int)syscall(SYS_getpid);
    }
    return is_tracking();
}

// No descriptor is kept, so a slot is reached by duplicating the header's mapping at a larger size.
static struct alloc_slot* map_slot(uint32_t index) {
    const size_t offset = ALLOC_PAGE + (size_t)index * ALLOC_SLOT_SIZE;
    char* all = (char*)syscall(SYS_mremap, shared, 0, offset + ALLOC_SLOT_SIZE, MREMAP_MAYMOVE);
    if (all == MAP_FAILED)
        return NULL;
    syscall(SYS_munmap, all, offset);
    syscall(SYS_madvise, all + offset, ALLOC_SLOT_SIZE, MADV_DONTFORK);
    return (struct alloc_slot*)(all + offset);
}

static int claim_slot(void) {
    for (uint32_t i = 0; i < shared->slot_count && i < ALLOC_MOST_SLOTS; i++) {
        uint8_t state = ALLOC_SLOT_FREE;
        if (shared->slot_states[i] == state &&
            __atomic_compare_exchange_n(&shared->slot_states[i], &state, ALLOC_SLOT_CLAIMED, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return (int)i;
    }
    return -1;
}

static size_t size_of_log(void) {
    return sizeof(struct thread_log) + stack_cache_size;
}

// The program's own allocations must not fail for the sake of the logs.
static bool can_afford_a_log(void) {
    const uint64_t count = __atomic_add_fetch(&process->log_count, 1, __ATOMIC_RELAXED);
    struct rlimit limit;
    return count == 1 || syscall(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit) != 0 ||
           count * (size_of_log() + ALLOC_SLOT_SIZE) <= limit.rlim_cur / SHARE_OF_ADDRESSES;
}

static struct thread_log* new_log(int thread, struct thread_log** home) {
    const int index = claim_slot();
    struct thread_log* log =
        index >= 0 && can_afford_a_log() ? map_wiped_on_fork(size_of_log()) : NULL;
    struct alloc_slot* slot = log ? map_slot((uint32_t)index) : NULL;
    if (!slot) {
        if (log)
            syscall(SYS_munmap, log, size_of_log());
        if (index >= 0)
            __atomic_store_n(&shared->slot_states[index], ALLOC_SLOT_FREE, __ATOMIC_RELEASE);
        stop_tracking(index < 0 ? ALLOC_NO_SLOT : ALLOC_NO_MEMORY);
        return NULL;
    }
    log->slot = slot;
    log->stacks = (struct stack_cache*)(log + 1);
    log->stride = 1;
    log->owner = thread;
    log->home = home;
    log->next = __atomic_load_n(&process->logs, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&process->logs, &log->next, log, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }

    slot->image = image;
    slot->opened = alloc_ticks(tick_clock);
    slot->pid = process->pid;
    slot->program_flags = program_flags;
    __atomic_store_n(&shared->slot_states[index], ALLOC_SLOT_OPEN, __ATOMIC_RELEASE);
    __atomic_add_fetch(&shared->opened_slots, 1, __ATOMIC_RELEASE);
    return log;
}

static bool take_over(struct thread_log* log, int thread, struct thread_log** home) {
    int owner = __atomic_load_n(&log->owner, __ATOMIC_ACQUIRE);
    // A thread that another has joined can still be on its way out.
    const bool has_exited = log->home == home ||
                            (syscall(SYS_tgkill, process->pid, owner, 0) != 0 && errno == ESRCH);
    if (owner == 0 || !has_exited ||
        !__atomic_compare_exchange_n(&log->owner, &owner, 0, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        return false;
    log->home = home;
    log->stride = 1;
    __atomic_store_n(&log->owner, thread, __ATOMIC_RELEASE);
    return true;
}

// A thread frees memory even after its destructors have run, so it cannot give its log back itself.
static struct thread_log* abandoned_log(int thread, struct thread_log** home) {
    struct thread_log* const first = __atomic_load_n(&process->logs, __ATOMIC_ACQUIRE);
    for (struct thread_log* log = first; log; log = log->next) {
        if (log->home == home && take_over(log, thread, home))
            return log;
    }
    for (int probes = 0; first && probes < MOST_PROBES; probes++) {
        struct thread_log* log = __atomic_load_n(&process->next_to_probe, __ATOMIC_ACQUIRE);
        log = log ? log : first;
        __atomic_store_n(&process->next_to_probe, log->next, __ATOMIC_RELEASE);
        if (take_over(log, thread, home))
            return log;
        if (!first->next)
            break;
    }
    return NULL;
}

static struct thread_log* open_log(struct thread_log** home) {
    if (!notice_process())
        return &no_log;
    // A handler that forks must find the log either whole or not at all.
    const uint64_t signals = block_signals();
    // The child of a vfork() borrows this log, which must last as long as the process does then.
    const int thread =
        syscall(SYS_getpid) == process->pid ? (int)syscall(SYS_gettid) : process->pid;
    struct thread_log* log = abandoned_log(thread, home);
    log = log ? log : new_log(thread, home);
    restore_signals(signals);
    return log ? log : &no_log;
}

static void wake_recorder(void) {
    if (!__atomic_exchange_n(&shared->is_wanted, 1, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, &shared->is_wanted, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static uint64_t unread(const struct thread_log* log) {
    const int64_t count =
        (int64_t)(log->head - __atomic_load_n(&log->slot->tail, __ATOMIC_ACQUIRE));
    return count > 0 ? (uint64_t)count : 0;
}

static void make_room(struct thread_log* log) {
    if (unread(log) >= 2 * ROOM_STEP)
        wake_recorder();
    uint32_t heartbeat = 0;
    for (int idle = 0; unread(log) > ALLOC_RING_ENTRIES - ROOM_STEP && is_tracking(); idle++) {
        if (heartbeat != __atomic_load_n(&shared->heartbeat, __ATOMIC_RELAXED))
            idle = 0;
        heartbeat = __atomic_load_n(&shared->heartbeat, __ATOMIC_RELAXED);
        if (idle > MOST_IDLE_PAUSES ||
            (syscall(SYS_kill, shared->recorder, 0) != 0 && errno == ESRCH))
            stop_tracking(ALLOC_RECORDER_STALLED);
        syscall(SYS_nanosleep, &(struct timespec){0, PAUSE_NS}, NULL);
    }
    log->room = log->head + ROOM_STEP;
    if (log->populated >= ALLOC_RING_ENTRIES)
        return;

    // This is faster than the faults would be, and those would be samples. Most threads log little.
    const uint64_t page = (uint64_t)getpagesize() / sizeof(struct alloc_entry);
    uint64_t more = log->populated < ROOM_STEP ? log->populated : ROOM_STEP;
    more = more > 0 ? more : (2 * RESERVE + page - 1) / page * page;
    syscall(SYS_madvise, &log->slot->entries[log->populated], more * sizeof(struct alloc_entry),
            MADV_POPULATE_WRITE);
    log->populated += more;
    if (log->room > log->populated)
        log->room = log->populated;
}

static __attribute__((noinline)) struct thread_log* take_any_log(void) {
    struct thread_log** home = own_logs;
    while (home < own_logs + LOGS_PER_THREAD && *home == &taken_log)
        home++;
    if (!is_tracking())
        return NULL;
    if (home == own_logs + LOGS_PER_THREAD) {
        stop_tracking(ALLOC_NESTED_TOO_DEEPLY);
        return NULL;
    }
    const int error = errno;
    struct thread_log* log = take_log(home);
    if (!log->slot)
        log = open_log(home);
    if (log->slot && log->head + RESERVE > log->room)
        make_room(log);
    errno = error;
    if (log->slot && is_tracking())
        return log;
    put_log_back(home, log);
    return NULL;
}

// Returns a log with room for a call and a stride, or null if nothing is to be logged. The caller
// must give it to publish() or finish().
INLINED struct thread_log* ready_log(void) {
    struct thread_log* log = take_log(own_logs);
    if (likely(log->head + RESERVE <= log->room && !has_stopped))
        return log;
    put_log_back(own_logs, log);
    return take_any_log();
}

// Lets the recorder see what was appended.
INLINED void publish(struct thread_log* log) {
    __atomic_store_n(&log->slot->head, log->head, __ATOMIC_RELEASE);
    put_log_back(log->home, log);
}

INLINED uint64_t stamp(struct thread_log* log, unsigned flags) {
    const uint64_t now = alloc_ticks(tick_clock);
    append(log, ALLOC_STAMP | flags, now);
    return now;
}

// Sets how many entries may follow without a stamp, and publishes.
static void finish(struct thread_log* log, uint64_t now) {
    const uint64_t elapsed = now - log->last_stamp;
    log->last_stamp = now;
    if (elapsed < microsecond / 2 && log->stride < LONGEST_STRIDE)
        log->stride *= 2;
    else if (elapsed > 2 * microsecond)
        log->stride = elapsed > 32 * microsecond ? 1 : (log->stride + 1) / 2;
    log->limit = log->head + log->stride - 1;
    publish(log);
}

static void append_new(struct thread_log* log, const void* address, size_t size, uint32_t stack) {
    *tenant_of(log, address) = (uintptr_t)address << ALLOC_STACK_BITS | stack;
    append(log, head_of(address, ALLOC_NEW), size << ALLOC_STACK_BITS | stack);
}

void log_new_slowly(const void* address, size_t size, struct call call) {
    struct thread_log* log = ready_log();
    if (!log)
        return;
    const uint64_t head = log->head;
    const uint32_t stack = number_of_stack(log, call);
    // The recorder dates a new stack by the stamp after it.
    if (log->head == head && head < log->limit && size < LARGE_OBJECT &&
        !changes_tenant(log, address, stack)) {
        append_new(log, address, size, stack);
        publish(log);
        return;
    }
    const uint64_t now = stamp(log, ALLOC_STAMP_IS_EXACT);
    append_new(log, address, size, stack);
    finish(log, now);
}

static void log_exactly(struct thread_log* log, uint64_t head, uint64_t value) {
    const uint64_t now = stamp(log, ALLOC_STAMP_IS_EXACT);
    append(log, head, value);
    finish(log, now);
}

void log_free_slowly(const void* address) {
    struct thread_log* log = ready_log();
    if (log)
        log_exactly(log, head_of(address, ALLOC_FREE), 0);
}

void log_map(const void* address, size_t size, struct call call) {
    struct thread_log* log = ready_log();
    if (!log)
        return;
    append_stack(log, call);
    log_exactly(log, head_of(address, ALLOC_MAP), size << ALLOC_STACK_BITS);
}

void begin_call(void) {
    struct thread_log* log = ready_log();
    if (log) {
        stamp(log, ALLOC_STAMP_STARTS_CALL);
        publish(log);
    }
}

void end_reallocation(const void* old, const void* fresh, size_t size, struct call call) {
    struct thread_log* log = ready_log();
    if (!log)
        return;
    if (old)
        append(log, head_of(old, ALLOC_FREE), 0);
    if (fresh)
        append_new(log, fresh, size, number_of_stack(log, call));
    finish(log, stamp(log, 0));
}

void end_remapping(const void* old, size_t old_size, const void* fresh, size_t size,
                   struct call call) {
    struct thread_log* log = ready_log();
    if (!log)
        return;
    if (old)
        append(log, head_of(old, ALLOC_UNMAP), old_size << ALLOC_STACK_BITS);
    if (fresh) {
        append_stack(log, call);
        append(log, head_of(fresh, ALLOC_MAP), size << ALLOC_STACK_BITS);
    }
    finish(log, stamp(log, 0));
}

// A child that a signal's handler forks goes on with the entries that the signal interrupted. So it
// keeps those logs, and finishes them in memory of its own.
static __thread struct thread_log* interrupted[LOGS_PER_THREAD]
    __attribute__((tls_model("initial-exec")));

static void before_fork(void) {
    const int error = errno;
    struct thread_log* log = ready_log();
    // The stamp tells that all the thread's objects are older than the child.
    if (log)
        finish(log, stamp(log, 0));
    if (own_logs[0] != &taken_log)
        return;
    for (log = __atomic_load_n(&process->logs, __ATOMIC_ACQUIRE); log; log = log->next) {
        const uintptr_t level = ((uintptr_t)log->home - (uintptr_t)own_logs) / sizeof(*own_logs);
        if (level < LOGS_PER_THREAD && own_logs[level] == &taken_log) {
            interrupted[level] = log;
            syscall(SYS_madvise, log, size_of_log(), MADV_KEEPONFORK);
        }
    }
    errno = error;
}

static void in_parent(void) {
    for (int level = 0; level < LOGS_PER_THREAD; level++) {
        if (interrupted[level])
            syscall(SYS_madvise, interrupted[level], size_of_log(), MADV_WIPEONFORK);
        interrupted[level] = NULL;
    }
}

// A child of a bare clone() notices itself at its first allocation.
static void in_child(void) {
    notice_process();
    for (int level = 0; level < LOGS_PER_THREAD; level++) {
        if (!interrupted[level])
            continue;
        stop_tracking(ALLOC_FORKED_IN_ENTRY);
        syscall(SYS_mmap, interrupted[level]->slot, ALLOC_SLOT_SIZE, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
        interrupted[level] = NULL;
    }
}

// This fork() is for signals' handlers, and calls nothing that pthread_atfork() has registered.
EXPORTED pid_t _Fork(void) {
    role_of(NEXT__Fork);
    if (!shared)
        return NEXT(_Fork)();
    before_fork();
    const pid_t child = NEXT(_Fork)();
    if (child == 0)
        in_child();
    else
        in_parent();
    return child;
}

void follow_forks(void) {
    if (shared)
        pthread_atfork(before_fork, in_parent, in_child);
}

// The library's path is that of a descriptor of the recorder's. The next one has the logs.
static struct alloc_header* map_header(void) {
    char path[sizeof(library_path)];
    memcpy(path, library_path, sizeof(path));
    char* last = path + strlen(path) - 1;
    if (*last < '0' || *last > '8')
        return NULL;
    ++*last;
    const long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    void* header =
        (void*)syscall(SYS_mmap, NULL, ALLOC_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (fd >= 0)
        syscall(SYS_close, fd);
    if (header == MAP_FAILED)
        return NULL;
    syscall(SYS_madvise, header, ALLOC_PAGE, MADV_DONTDUMP);
    return header;
}

void start_tracking(void) {
    Dl_info own;
    if (dladdr(&no_log, &own) == 0 || strlen(own.dli_fname) >= sizeof(library_path))
        return;
    memcpy(library_path, own.dli_fname, strlen(own.dli_fname));
    process = map_wiped_on_fork(sizeof(*process));
    struct alloc_header* header = process ? map_header() : NULL;
    if (!header)
        return;
    tick_clock = header->clock;
    microsecond = header->ticks_per_microsecond;
    image = alloc_ticks(tick_clock);
    shared = header;
    take_log(own_logs);
    put_log_back(own_logs, open_log(own_logs));
}
