// SPDX-License-Identifier: GPL-2.0
// Whether a program would load the library. Any other must not be given LD_PRELOAD, since it could
// complain, fail, or pass the variable on. This header is C and C++, and safe after vfork().
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log_layout.h"

enum alloc_program {
    ALLOC_LOADS,
    ALLOC_IS_UNREADABLE,
    ALLOC_IS_STATIC,
    ALLOC_IS_32_BIT,
    ALLOC_HAS_OTHER_LOADER,
    ALLOC_IS_SETUID,
    // This is never a final answer. The path is then that of its interpreter.
    ALLOC_IS_SCRIPT,
};

enum { ALLOC_LONGEST_INTERPRETER = 256 };

static inline bool alloc_is_file(const char* path, const struct alloc_file* file) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

// Sets `path` to the program's dynamic loader or to the script's interpreter.
static inline enum alloc_program alloc_read_interpreter(int fd, char* path) {
    Elf64_Ehdr elf;
    memset(path, 0, ALLOC_LONGEST_INTERPRETER);
    if (pread(fd, path, ALLOC_LONGEST_INTERPRETER - 1, 0) < 0)
        return ALLOC_IS_UNREADABLE;
    if (path[0] == '#' && path[1] == '!') {
        const char* name = path + 2 + strspn(path + 2, " \t");
        const size_t size = strcspn(name, " \t\n");
        memmove(path, name, size);
        path[size] = '\0';
        return ALLOC_IS_SCRIPT;
    }
    memcpy(&elf, path, sizeof(elf));
    if (memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0) {
        // execvp() gives such a file to the shell.
        memcpy(path, "/bin/sh", sizeof("/bin/sh"));
        return ALLOC_IS_SCRIPT;
    }
    if (elf.e_ident[EI_CLASS] != ELFCLASS64)
        return ALLOC_IS_32_BIT;
    for (size_t i = 0; i < elf.e_phnum; i++) {
        Elf64_Phdr segment;
        if (pread(fd, &segment, sizeof(segment), (off_t)(elf.e_phoff + i * sizeof(segment))) !=
            (ssize_t)sizeof(segment))
            return ALLOC_IS_UNREADABLE;
        if (segment.p_type == PT_INTERP)
            return pread(fd, path, ALLOC_LONGEST_INTERPRETER - 1, (off_t)segment.p_offset) > 0
                       ? ALLOC_LOADS
                       : ALLOC_IS_UNREADABLE;
    }
    return ALLOC_IS_STATIC;
}

static inline enum alloc_program alloc_judge_program(const char* path,
                                                     const struct alloc_file* loader) {
    char interpreter[ALLOC_LONGEST_INTERPRETER];
    // The kernel follows no more scripts than this.
    for (int depth = 0; depth < 5; depth++, path = interpreter) {
        struct stat status;
        if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
            return ALLOC_IS_UNREADABLE;
        const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            return ALLOC_IS_UNREADABLE;
        const enum alloc_program program = alloc_read_interpreter(fd, interpreter);
        close(fd);
        if (program == ALLOC_IS_SCRIPT)
            continue;
        if (program != ALLOC_LOADS)
            return program;
        if (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
            ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()))
            return ALLOC_IS_SETUID;
        return alloc_is_file(interpreter, loader) ? ALLOC_LOADS : ALLOC_HAS_OTHER_LOADER;
    }
    return ALLOC_IS_UNREADABLE;
}

// Returns the file that execvp() would run, which may be in `found`, of PATH_MAX bytes.
static inline const char* alloc_search_path(const char* name, char* found) {
    const char* list = getenv("PATH");
    const size_t name_size = strlen(name) + 1;
    if (strchr(name, '/'))
        return name;
    for (list = list ? list : "/bin:/usr/bin";; list++) {
        const size_t size = strcspn(list, ":");
        struct stat status;
        if (size + 1 + name_size <= PATH_MAX) {
            memcpy(found, list, size);
            found[size] = '/';
            memcpy(found + size + (size > 0 ? 1 : 0), name, name_size);
            if (stat(found, &status) == 0 && S_ISREG(status.st_mode) && access(found, X_OK) == 0)
                return found;
        }
        list += size;
        if (*list == '\0')
            return "";
    }
}
