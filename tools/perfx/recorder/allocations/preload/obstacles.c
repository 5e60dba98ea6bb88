// SPDX-License-Identifier: GPL-2.0
// Stops the tracking before the program does something after which the log would be wrong, or the
// library would do harm.
#include <dlfcn.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "preload.h"

// A library that binds deeply calls libc's malloc() and free() directly. The next dlopen() must be
// reached by a tail call, since it searches the paths of the library that it returns to.
EXPORTED void* dlopen(const char* name, int flags) {
    role_of(NEXT_dlopen);
    if (name && (flags & (RTLD_DEEPBIND | RTLD_NOLOAD)) == RTLD_DEEPBIND)
        stop_tracking(ALLOC_BINDS_DEEPLY);
    return NEXT(dlopen)(name, flags);
}

// A filter can kill the process for any system call that the program itself does not make.
EXPORTED int prctl(int option, ...) {
    unsigned long words[4];
    va_list rest;
    va_start(rest, option);
    for (int i = 0; i < 4; i++)
        words[i] = va_arg(rest, unsigned long);
    va_end(rest);
    role_of(NEXT_prctl);
    // A null filter only asks whether the kernel has seccomp.
    if (option == PR_SET_SECCOMP && (words[0] == SECCOMP_MODE_STRICT || words[1] != 0))
        stop_tracking(ALLOC_CONFINED);
    return NEXT(prctl)(option, words[0], words[1], words[2], words[3]);
}

// This is libseccomp's.
EXPORTED int seccomp_load(void* filter) {
    role_of(NEXT_seccomp_load);
    if (!NEXT(seccomp_load))
        return -ENOSYS;
    stop_tracking(ALLOC_CONFINED);
    return NEXT(seccomp_load)(filter);
}
