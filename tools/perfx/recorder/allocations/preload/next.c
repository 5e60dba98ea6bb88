// SPDX-License-Identifier: GPL-2.0
// Finds the functions that the program would have called without this library.
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload.h"

#define NEXT_NAME(name) #name,
static const char* const names[] = {NEXT_FUNCTIONS(NEXT_NAME)};

uint8_t next_roles[NEXT_COUNT];
uint32_t program_flags;

static uintptr_t allocator_start, allocator_end;
static __thread bool is_finding __attribute__((tls_model("initial-exec")));

// dlsym() can allocate before it has told where malloc() is. Those few bytes come from here.
static _Alignas(16) char early_memory[16 << 10];
static size_t early_used;
static any_function real_free, real_realloc;

static bool is_early(const void* address) {
    return (uintptr_t)address - (uintptr_t)early_memory < sizeof(early_memory);
}

static void* first_malloc(size_t size) {
    if (!is_finding) {
        find_next();
        return NEXT(malloc)(size);
    }
    if (size > sizeof(early_memory))
        return NULL;
    const size_t room = size / 16 * 16 + 16;
    const size_t start = __atomic_fetch_add(&early_used, room, __ATOMIC_RELAXED);
    return start + room <= sizeof(early_memory) ? early_memory + start : NULL;
}

static void* first_calloc(size_t count, size_t each) {
    size_t size = 0;
    if (is_finding)
        return __builtin_mul_overflow(count, each, &size) ? NULL : first_malloc(size);
    find_next();
    return NEXT(calloc)(count, each);
}

// These two stay in use if any early memory was taken.
static void* first_realloc(void* old, size_t size) {
    if (!is_finding)
        find_next();
    if (real_realloc && !is_early(old))
        return ((__typeof__(&realloc))real_realloc)(old, size);
    char* fresh = NEXT(malloc)(size);
    if (fresh && old) {
        const size_t rest = (size_t)(early_memory + sizeof(early_memory) - (char*)old);
        memmove(fresh, old, size < rest ? size : rest);
    }
    return fresh;
}

static void first_free(void* address) {
    if (!address || is_early(address))
        return;
    find_next();
    ((__typeof__(&free))real_free)(address);
}

any_function next_functions[NEXT_COUNT] = {[NEXT_malloc] = (any_function)first_malloc,
                                           [NEXT_calloc] = (any_function)first_calloc,
                                           [NEXT_realloc] = (any_function)first_realloc,
                                           [NEXT_free] = (any_function)first_free};

static struct dl_find_object object_at(const void* address) {
    struct dl_find_object object;
    if (_dl_find_object((void*)address, &object) != 0)
        memset(&object, 0, sizeof(object));
    return object;
}

static bool is_in_library(const void* code, const char* name) {
    const struct link_map* map = object_at(code).dlfo_link_map;
    return map && strstr(map->l_name, name);
}

// Whether the program's calls of a function come here, or it has a definition of its own.
static bool is_reached(int function) {
    void* first = dlsym(RTLD_DEFAULT, names[function]);
    const ElfW(Sym)* symbol = NULL;
    Dl_info info;
    if (object_at(first).dlfo_link_map == object_at(names).dlfo_link_map)
        return true;
    // A program that is not position independent has a stub for a function whose address it takes.
    return dladdr1(first, &info, (void**)&symbol, RTLD_DL_SYMENT) != 0 && symbol &&
           symbol->st_shndx == SHN_UNDEF;
}

// Makes the loader overlook this library's definitions of the functions that nothing else defines.
// A program that looks for mallocx() then finds none, and a plugin that brings its own operator new
// gets that one. The loader passes over a symbol whose value is 0.
static void withdraw_the_unneeded(void) {
    const struct link_map* own = object_at(names).dlfo_link_map;
    ElfW(Sym)* symbols = NULL;
    const char* strings = NULL;
    for (const ElfW(Dyn)* entry = own->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            symbols = (ElfW(Sym)*)entry->d_un.d_ptr;
        else if (entry->d_tag == DT_STRTAB)
            strings = (const char*)entry->d_un.d_ptr;
    }
    // The symbols lie just before their names, in a segment that has no code.
    const size_t size = (uintptr_t)strings - own->l_addr;
    if ((uintptr_t)symbols < own->l_addr || (const char*)symbols > strings ||
        syscall(SYS_mprotect, own->l_addr, size, PROT_READ | PROT_WRITE) != 0)
        return;
    for (ElfW(Sym)* symbol = symbols; (const char*)(symbol + 1) <= strings; symbol++) {
        for (int i = 0; i < NEXT_COUNT; i++) {
            if (!next_functions[i] && strcmp(strings + symbol->st_name, names[i]) == 0)
                symbol->st_value = 0;
        }
    }
    syscall(SYS_mprotect, own->l_addr, size, PROT_READ);
}

static void find_the_allocator(void) {
    any_function found[NEXT_free + 1];
    for (int i = 0; i <= NEXT_free; i++)
        found[i] = (any_function)dlsym(RTLD_NEXT, names[i]);
    // glibc's allocator makes its system calls without passing the wrappers.
    if (!is_in_libc((uintptr_t)found[NEXT_malloc])) {
        const struct dl_find_object allocator = object_at(found[NEXT_malloc]);
        allocator_start = (uintptr_t)allocator.dlfo_map_start;
        allocator_end = (uintptr_t)allocator.dlfo_map_end;
    }
    real_realloc = found[NEXT_realloc];
    real_free = found[NEXT_free];
    for (int i = 0; i <= (early_used == 0 ? NEXT_free : NEXT_calloc); i++)
        next_functions[i] = found[i];
}

static void assign_roles(void) {
    static const int plain[] = {NEXT_malloc, NEXT_free,   NEXT__Znwm,   NEXT__Znam,
                                NEXT__ZdlPv, NEXT__ZdaPv, NEXT__ZdlPvm, NEXT__ZdaPvm};
    bool is_all_plain = true;
    for (size_t i = 0; i < sizeof(plain) / sizeof(plain[0]) && is_all_plain; i++) {
        const void* code = next_functions[plain[i]];
        is_all_plain = is_reached(plain[i]) &&
                       (plain[i] <= NEXT_free || is_in_library(code, "/libstdc++.so") ||
                        is_in_library(code, "/libc++"));
    }
    for (int i = 0; i < NEXT_COUNT; i++)
        next_roles[i] =
            is_in_the_allocator((uintptr_t)next_functions[i]) ? NEXT_ALLOCATES : NEXT_FORWARDS;
    for (size_t i = 0; i < sizeof(plain) / sizeof(plain[0]) && is_all_plain; i++)
        next_roles[plain[i]] = NEXT_IS_MALLOC;
}

// This runs before the program has a second thread, since starting one allocates.
void find_next(void) {
    static bool is_done;
    if (is_done || is_finding)
        return;
    const int error = errno;
    is_finding = true;
    find_the_allocator();
    // A lookup that fails allocates its message, and so starts the allocator, which maps memory
    // and may call these two.
    next_functions[NEXT_dlopen] = (any_function)dlsym(RTLD_NEXT, "dlopen");
    next_functions[NEXT_prctl] = (any_function)dlsym(RTLD_NEXT, "prctl");
    for (int i = NEXT_free + 1; i < NEXT_COUNT; i++)
        next_functions[i] = (any_function)dlsym(RTLD_NEXT, names[i]);
    program_flags = (is_reached(NEXT_malloc) ? 0 : ALLOC_HAS_OWN_MALLOC) |
                    (dlsym(RTLD_DEFAULT, "_cgo_topofstack") ? ALLOC_IS_GO : 0);
    assign_roles();
    withdraw_the_unneeded();
    // The first call hands out the message of the last failure, and the second frees it.
    dlerror();
    dlerror();
    is_finding = false;
    is_done = true;
    start_tracking();
    errno = error;
}

bool is_in_the_allocator(uintptr_t code) {
    return code >= allocator_start && code < allocator_end;
}

bool is_in_libc(uintptr_t code) {
    return is_in_library((const void*)code, "/libc.so");
}

static __attribute__((constructor)) void start(void) {
    find_next();
    hide_from_environment();
    follow_forks();
}
