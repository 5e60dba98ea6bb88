// SPDX-License-Identifier: GPL-2.0
// malloc() and its kin. A release is logged before the call and an allocation after it, so that
// across threads one object's end comes before the next one's start.
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload.h"

#define THIS_CALL                                                                            \
    ((struct call){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
                   __builtin_frame_address(0)})

// From this size on, calloc() spends a noticeable time in the object.
enum { LARGE_CLEARING = 1024 };
// This counts entries.
enum { PREFETCH_DISTANCE = 128 };

// A struct would be passed in memory, and be stored there on the fast path too. The address is
// returned so that the wrapper need not save it.
static __attribute__((noinline, cold)) void* take_slow_path(void* address, size_t size,
                                                            uintptr_t return_address, uintptr_t sp,
                                                            const uintptr_t* fp_slot) {
    if (address)
        log_new_slowly(address, size, (struct call){return_address, sp, fp_slot});
    return address;
}

INLINED void prefetch_for_writing(const struct alloc_entry* entry) {
#if defined(__x86_64__)
    __asm__ volatile("prefetchw %0" : : "m"(*entry));
#else
    __builtin_prefetch(entry, 1);
#endif
}

INLINED void publish(struct thread_log* log, uint64_t head, struct alloc_entry entry) {
    struct alloc_slot* slot = log->slot;
    slot->entries[head % ALLOC_RING_ENTRIES] = entry;
    // The recorder has read this part of the ring since the last lap, and its CPU still has it.
    prefetch_for_writing(&slot->entries[head % ALLOC_RING_ENTRIES] + PREFETCH_DISTANCE);
    log->head = head + 1;
    __atomic_store_n(&slot->head, head + 1, __ATOMIC_RELEASE);
}

INLINED void* log_new(void* address, size_t size, struct call call) {
    struct thread_log* log = take_log(own_logs);
    const struct recent_stack* stack = recent_stack_of(log, call);
    const uint64_t head = log->head;
    if (likely(head < log->limit && size < LARGE_OBJECT && address && is_stack_of(stack, call) &&
               !changes_tenant(log, address, stack->number))) {
        const uint32_t number = stack->number;
        *tenant_of(log, address) = (uintptr_t)address << ALLOC_STACK_BITS | number;
        publish(
            log, head,
            (struct alloc_entry){head_of(address, ALLOC_NEW), size << ALLOC_STACK_BITS | number});
        put_log_back(own_logs, log);
        return address;
    }
    put_log_back(own_logs, log);
    address = take_slow_path(address, size, call.return_address, call.sp, call.fp_slot);
    // This forbids a tail call, which would give up the frame that `fp_slot` is in.
    __asm__ volatile("");
    return address;
}

INLINED bool log_free_quickly(const void* address) {
    struct thread_log* log = take_log(own_logs);
    const uint64_t head = log->head;
    const bool has_room = head < log->limit;
    if (likely(has_room))
        publish(log, head, (struct alloc_entry){head_of(address, ALLOC_FREE), 0});
    put_log_back(own_logs, log);
    return has_room;
}

INLINED void log_free(const void* address) {
    if (address && !log_free_quickly(address))
        log_free_slowly(address);
}

static __attribute__((noinline, cold)) void free_slowly(void* address) {
    log_free_slowly(address);
    NEXT(free)(address);
}

INLINED void free_and_log(void* address) {
    if (likely(!address || log_free_quickly(address)))
        NEXT(free)(address);
    else
        free_slowly(address);
}

EXPORTED void* malloc(size_t size) {
    void* address = NEXT(malloc)(size);
    return log_new(address, size, THIS_CALL);
}

EXPORTED void free(void* address) {
    free_and_log(address);
}

EXPORTED void* calloc(size_t count, size_t each) {
    if (count * each < LARGE_CLEARING && own_logs[0]->stride > 1) {
        void* address = NEXT(calloc)(count, each);
        return log_new(address, count * each, THIS_CALL);
    }
    begin_call();
    void* address = NEXT(calloc)(count, each);
    end_reallocation(NULL, address, count * each, THIS_CALL);
    return address;
}

EXPORTED void* realloc(void* old, size_t size) {
    if (!old) {
        void* address = NEXT(realloc)(NULL, size);
        return log_new(address, size, THIS_CALL);
    }
    begin_call();
    void* fresh = NEXT(realloc)(old, size);
    end_reallocation(fresh || size == 0 ? old : NULL, fresh, size, THIS_CALL);
    return fresh;
}

EXPORTED void* reallocarray(void* old, size_t count, size_t each) {
    size_t size = 0;
    if (role_of(NEXT_reallocarray) != NEXT_ALLOCATES || __builtin_mul_overflow(count, each, &size))
        return NEXT(reallocarray)(old, count, each);
    begin_call();
    void* fresh = NEXT(reallocarray)(old, count, each);
    end_reallocation(fresh || size == 0 ? old : NULL, fresh, size, THIS_CALL);
    return fresh;
}

EXPORTED int posix_memalign(void** result, size_t alignment, size_t size) {
    role_of(NEXT_posix_memalign);
    const int error = NEXT(posix_memalign)(result, alignment, size);
    if (error == 0)
        log_new(*result, size, THIS_CALL);
    return error;
}

#define ALLOCATING(name, parameters, arguments, size) \
    EXPORTED void* name parameters {                  \
        role_of(NEXT_##name);                         \
        void* address = NEXT(name) arguments;         \
        return log_new(address, size, THIS_CALL);     \
    }

ALLOCATING(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATING(memalign, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATING(valloc, (size_t size), (size), size)
ALLOCATING(pvalloc, (size_t size), (size), (size + getpagesize() - 1) & -(size_t)getpagesize())

// A weak reference can have been bound to one of the following before next.c withdrew it. So each
// also works where the allocator lacks it.
#define RELEASING(name, parameters, arguments) \
    EXPORTED void name parameters {            \
        role_of(NEXT_##name);                  \
        if (!NEXT(name))                       \
            return free(address);              \
        log_free(address);                     \
        NEXT(name) arguments;                  \
    }

RELEASING(free_sized, (void* address, size_t size), (address, size))
RELEASING(free_aligned_sized, (void* address, size_t alignment, size_t size),
          (address, alignment, size))
RELEASING(dallocx, (void* address, int flags), (address, flags))
RELEASING(sdallocx, (void* address, size_t size, int flags), (address, size, flags))

enum { MALLOCX_ALIGNMENT_BITS = 0x3f, MALLOCX_ZERO = 0x40 };

EXPORTED void* mallocx(size_t size, int flags) {
    role_of(NEXT_mallocx);
    void* address = NEXT(mallocx)
                        ? NEXT(mallocx)(size, flags)
                        : NEXT(memalign)((size_t)1 << (flags & MALLOCX_ALIGNMENT_BITS), size);
    if (!NEXT(mallocx) && address && (flags & MALLOCX_ZERO) != 0)
        __builtin_memset(address, 0, size);
    return log_new(address, size, THIS_CALL);
}

EXPORTED void* rallocx(void* old, size_t size, int flags) {
    role_of(NEXT_rallocx);
    if (!NEXT(rallocx))
        return flags == 0 ? realloc(old, size) : NULL;
    begin_call();
    void* fresh = NEXT(rallocx)(old, size, flags);
    end_reallocation(fresh ? old : NULL, fresh, size, THIS_CALL);
    return fresh;
}

EXPORTED size_t xallocx(void* address, size_t size, size_t extra, int flags) {
    role_of(NEXT_xallocx);
    if (!NEXT(xallocx))
        return malloc_usable_size(address);
    begin_call();
    const size_t now = NEXT(xallocx)(address, size, extra, flags);
    void* changed = now >= size ? address : NULL;
    end_reallocation(changed, changed, now, THIS_CALL);
    return now;
}

// An exception passes through these frames, which have nothing to undo. When malloc() fails, the
// library's own operator tries again, calls the new_handler, and throws.
#define OPERATOR_NEW(name, parameters, arguments)         \
    EXPORTED void* name parameters {                      \
        const enum next_role role = role_of(NEXT_##name); \
        void* address = NULL;                             \
        if (role == NEXT_ALLOCATES)                       \
            address = NEXT(name) arguments;               \
        else if (role == NEXT_IS_MALLOC && size != 0)     \
            address = NEXT(malloc)(size);                 \
        if (likely(address) || role == NEXT_ALLOCATES)    \
            return log_new(address, size, THIS_CALL);     \
        return NEXT(name) arguments;                      \
    }

#define OPERATOR_DELETE(name, parameters, arguments)                                           \
    static __attribute__((noinline)) void forward##name parameters;                            \
    EXPORTED void name parameters {                                                            \
        if (next_roles[NEXT_##name] == NEXT_IS_MALLOC)                                         \
            return free_and_log(address);                                                      \
        if (next_roles[NEXT_##name] == NEXT_ALLOCATES && address && log_free_quickly(address)) \
            return NEXT(name) arguments;                                                       \
        forward##name arguments;                                                               \
    }                                                                                          \
    static void forward##name parameters {                                                     \
        if (role_of(NEXT_##name) == NEXT_ALLOCATES)                                            \
            log_free(address);                                                                 \
        NEXT(name) arguments;                                                                  \
    }

// The mangled names have "nw" and "dl" for an object, and "na" and "da" for an array.
#define BOTH_NEWS(rest, parameters, arguments)       \
    OPERATOR_NEW(_Znwm##rest, parameters, arguments) \
    OPERATOR_NEW(_Znam##rest, parameters, arguments)
#define BOTH_DELETES(rest, parameters, arguments)        \
    OPERATOR_DELETE(_ZdlPv##rest, parameters, arguments) \
    OPERATOR_DELETE(_ZdaPv##rest, parameters, arguments)

BOTH_NEWS(, (size_t size), (size))
BOTH_NEWS(RKSt9nothrow_t, (size_t size, const void* tag), (size, tag))
BOTH_NEWS(St11align_val_t, (size_t size, size_t alignment), (size, alignment))
BOTH_NEWS(St11align_val_tRKSt9nothrow_t, (size_t size, size_t alignment, const void* tag),
          (size, alignment, tag))
BOTH_DELETES(, (void* address), (address))
BOTH_DELETES(m, (void* address, size_t size), (address, size))
BOTH_DELETES(RKSt9nothrow_t, (void* address, const void* tag), (address, tag))
BOTH_DELETES(St11align_val_t, (void* address, size_t alignment), (address, alignment))
BOTH_DELETES(mSt11align_val_t, (void* address, size_t size, size_t alignment),
             (address, size, alignment))
BOTH_DELETES(St11align_val_tRKSt9nothrow_t, (void* address, size_t alignment, const void* tag),
             (address, alignment, tag))

// An allocator's own mappings are left out. Their stack is that of whichever call ran out of room.
EXPORTED void* mmap(void* wanted, size_t size, int protection, int flags, int fd, off_t offset) {
    const struct call call = THIS_CALL;
    role_of(NEXT_mmap);
    void* address = NEXT(mmap)
                        ? NEXT(mmap)(wanted, size, protection, flags, fd, offset)
                        : (void*)syscall(SYS_mmap, wanted, size, protection, flags, fd, offset);
    if (address != MAP_FAILED && !is_in_the_allocator(call.return_address))
        log_map(address, size, call);
    return address;
}

EXPORTED void* mmap64(void* wanted, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

EXPORTED int munmap(void* address, size_t size) {
    const struct call call = THIS_CALL;
    role_of(NEXT_munmap);
    const bool is_logged = !is_in_the_allocator(call.return_address);
    if (is_logged)
        begin_call();
    const int result =
        NEXT(munmap) ? NEXT(munmap)(address, size) : (int)syscall(SYS_munmap, address, size);
    if (is_logged)
        end_remapping(result == 0 ? address : NULL, size, NULL, 0, call);
    return result;
}

EXPORTED void* mremap(void* old, size_t old_size, size_t size, int flags, ...) {
    const struct call call = THIS_CALL;
    va_list rest;
    va_start(rest, flags);
    void* wanted = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : NULL;
    va_end(rest);

    role_of(NEXT_mremap);
    const bool is_logged = !is_in_the_allocator(call.return_address);
    if (is_logged)
        begin_call();
    void* fresh = NEXT(mremap) ? NEXT(mremap)(old, old_size, size, flags, wanted)
                               : (void*)syscall(SYS_mremap, old, old_size, size, flags, wanted);
    const bool has_worked = fresh != MAP_FAILED;
    if (is_logged)
        end_remapping(has_worked && (flags & MREMAP_DONTUNMAP) == 0 ? old : NULL, old_size,
                      has_worked ? fresh : NULL, size, call);
    return fresh;
}

// Other code can come to the same addresses, so every stack must be learnt anew.
EXPORTED int dlclose(void* handle) {
    role_of(NEXT_dlclose);
    __atomic_add_fetch(&code_epoch, (uintptr_t)1 << CODE_EPOCH_SHIFT, __ATOMIC_SEQ_CST);
    const int result = NEXT(dlclose)(handle);
    __atomic_add_fetch(&code_epoch, (uintptr_t)1 << CODE_EPOCH_SHIFT, __ATOMIC_SEQ_CST);
    return result;
}

// AddressSanitizer would otherwise end a program in which any library comes before its own.
EXPORTED const char* __asan_default_options(void) {
    return "verify_asan_link_order=0";
}
