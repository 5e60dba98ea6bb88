// SPDX-License-Identifier: GPL-2.0
// A thread's log: how it is opened, when it gets a stamp, and what happens when it is full.
//
// System calls are made directly, since the program or a sanitizer may have wrapped libc's.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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
};

// A fork leaves zeros here.
struct process {
    int pid;
    struct thread_log* logs;
    struct thread_log* next_to_probe;
};

static struct thread_log no_log;
__thread struct thread_log* own_log = &no_log;
static __thread bool is_opening __attribute__((tls_model("initial-exec")));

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

// With a gap in its log, the recorder would name the wrong objects. So it is told, and the whole
// process stops logging.
static void stop_tracking(enum alloc_failure failure) {
    if (__atomic_exchange_n(&has_stopped, true, __ATOMIC_RELAXED) || failure == ALLOC_NO_FAILURE)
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

static struct thread_log* new_log(int thread) {
    const int index = claim_slot();
    struct thread_log* log = index >= 0 ? map_wiped_on_fork(sizeof(*log) + stack_cache_size) : NULL;
    struct alloc_slot* slot = log ? map_slot((uint32_t)index) : NULL;
    if (!slot) {
        if (log)
            syscall(SYS_munmap, log, sizeof(*log) + stack_cache_size);
        if (index >= 0)
            __atomic_store_n(&shared->slot_states[index], ALLOC_SLOT_FREE, __ATOMIC_RELEASE);
        stop_tracking(index < 0 ? ALLOC_NO_SLOT : ALLOC_NO_MEMORY);
        return NULL;
    }
    log->slot = slot;
    log->stacks = (struct stack_cache*)(log + 1);
    log->stride = 1;
    log->owner = thread;
    log->owners_tls = &own_log;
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

static bool take_over(struct thread_log* log, int thread) {
    int owner = __atomic_load_n(&log->owner, __ATOMIC_ACQUIRE);
    // A thread that another has joined can still be on its way out.
    const bool has_exited = log->owners_tls == &own_log ||
                            (syscall(SYS_tgkill, process->pid, owner, 0) != 0 && errno == ESRCH);
    if (owner == 0 || !has_exited ||
        !__atomic_compare_exchange_n(&log->owner, &owner, 0, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        return false;
    log->owners_tls = &own_log;
    log->stride = 1;
    __atomic_store_n(&log->owner, thread, __ATOMIC_RELEASE);
    return true;
}

// A thread frees memory even after its destructors have run, so it cannot give its log back itself.
static struct thread_log* abandoned_log(int thread) {
    struct thread_log* const first = __atomic_load_n(&process->logs, __ATOMIC_ACQUIRE);
    for (struct thread_log* log = first; log; log = log->next) {
        if (log->owners_tls == &own_log && take_over(log, thread))
            return log;
    }
    for (int probes = 0; first && probes < MOST_PROBES; probes++) {
        struct thread_log* log = __atomic_load_n(&process->next_to_probe, __ATOMIC_ACQUIRE);
        log = log ? log : first;
        __atomic_store_n(&process->next_to_probe, log->next, __ATOMIC_RELEASE);
        if (take_over(log, thread))
            return log;
        if (!first->next)
            break;
    }
    return NULL;
}

static void open_log(void) {
    if (is_opening || !notice_process())
        return;
    is_opening = true;
    // The child of a vfork() borrows this log, which must last as long as the process does then.
    const int thread =
        syscall(SYS_getpid) == process->pid ? (int)syscall(SYS_gettid) : process->pid;
    struct thread_log* log = abandoned_log(thread);
    log = log ? log : new_log(thread);
    own_log = log ? log : &no_log;
    is_opening = false;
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

// Returns the thread's log with room for a call and a stride, or null if nothing is to be logged.
static struct thread_log* ready_log(void) {
    struct thread_log* log = own_log;
    if (likely(log->head + RESERVE <= log->room && !has_stopped))
        return log;
    if (is_tracking()) {
        const int error = errno;
        if (!log->slot)
            open_log();
        log = own_log;
        if (log->slot)
            make_room(log);
        errno = error;
    }
    return log->slot && is_tracking() ? log : NULL;
}

static uint64_t stamp(struct thread_log* log, unsigned flags) {
    const uint64_t now = alloc_ticks(tick_clock);
    append(log, ALLOC_STAMP | flags, now);
    return now;
}

// Lets the recorder see what was appended, and sets how many entries may follow without a stamp.
static void finish(struct thread_log* log, uint64_t now) {
    const uint64_t elapsed = now - log->last_stamp;
    log->last_stamp = now;
    if (elapsed < microsecond / 2 && log->stride < LONGEST_STRIDE)
        log->stride *= 2;
    else if (elapsed > 2 * microsecond)
        log->stride = elapsed > 32 * microsecond ? 1 : (log->stride + 1) / 2;
    log->limit = log->head + log->stride - 1;
    __atomic_store_n(&log->slot->head, log->head, __ATOMIC_RELEASE);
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
        __atomic_store_n(&log->slot->head, log->head, __ATOMIC_RELEASE);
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

void log_unmap(const void* address, size_t size) {
    struct thread_log* log = ready_log();
    if (log)
        log_exactly(log, head_of(address, ALLOC_UNMAP), size << ALLOC_STACK_BITS);
}

struct thread_log* begin_call(void) {
    struct thread_log* log = ready_log();
    if (log) {
        stamp(log, ALLOC_STAMP_STARTS_CALL);
        __atomic_store_n(&log->slot->head, log->head, __ATOMIC_RELEASE);
    }
    return log;
}

void end_reallocation(struct thread_log* log, const void* old, const void* fresh, size_t size,
                      struct call call) {
    log = log ? ready_log() : NULL;
    if (!log)
        return;
    if (old)
        append(log, head_of(old, ALLOC_FREE), 0);
    if (fresh)
        append_new(log, fresh, size, number_of_stack(log, call));
    finish(log, stamp(log, 0));
}

void end_remapping(struct thread_log* log, const void* old, size_t old_size, const void* fresh,
                   size_t size, struct call call) {
    log = log ? ready_log() : NULL;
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

// The stamp tells that all the thread's objects are older than the child.
static void before_fork(void) {
    struct thread_log* log = ready_log();
    if (log)
        finish(log, stamp(log, 0));
}

// A child of a bare clone() does the same at its first allocation.
static void in_child(void) {
    notice_process();
}

void follow_forks(void) {
    if (shared)
        pthread_atfork(before_fork, NULL, in_child);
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
    open_log();
}
