// SPDX-License-Identifier: GPL-2.0
// The program sees the environment that it would have without perfx. The library takes itself out
// of LD_PRELOAD, and puts itself back for each exec, if the next program can load it. So it also
// follows `env -i`, and a program that outlives the recorder names no path that has ceased to be.
//
// All this may run after vfork(), and so calls no malloc().
#include <alloca.h>
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "loadable.h"
#include "preload.h"

static const char prefix[] = "LD_PRELOAD=";
enum {
    PREFIX_SIZE = sizeof(prefix) - 1,
    // The stack of a thread may have no room for more.
    MOST_ON_STACK = 2048,
    LARGEST_ROOM = 1 << 20,
    // Quoting can make it four times as long, and the kernel takes 128 KiB in one argument.
    LONGEST_COMMAND = 30 << 10,
};

// An exec after vfork() leaves this mapped in the parent, whose next call uses it again.
static __thread void* large_room __attribute__((tls_model("initial-exec")));

static void* map_large_room(size_t size) {
    const int error = errno;
    if (!large_room && size <= LARGEST_ROOM) {
        void* room = (void*)syscall(SYS_mmap, NULL, LARGEST_ROOM, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        large_room = room != MAP_FAILED ? room : NULL;
    }
    errno = error;
    return size <= LARGEST_ROOM ? large_room : NULL;
}

// Returns memory that lasts until release_room(), or null.
#define ROOM_FOR(size) ((size) <= MOST_ON_STACK ? alloca(size) : map_large_room(size))

static void release_room(void* room) {
    if (room && room == large_room) {
        large_room = NULL;
        syscall(SYS_munmap, room, LARGEST_ROOM);
    }
}

// Returns the number of variables. The loader goes by the last LD_PRELOAD.
static size_t find_preload(char* const* variables, size_t* index) {
    size_t count = 0;
    for (*index = SIZE_MAX; variables && variables[count]; count++) {
        if (strncmp(variables[count], prefix, PREFIX_SIZE) == 0)
            *index = count;
    }
    return count;
}

// Returns whether the list may hold the library once more.
static bool hide_once(void) {
    size_t index = 0;
    find_preload(environ, &index);
    char* list = index != SIZE_MAX && library_path[0] ? environ[index] + PREFIX_SIZE : NULL;
    char* own = list ? strstr(list, library_path) : NULL;
    if (!own)
        return false;
    char* rest = own + strlen(library_path);
    if (*rest == ':' || own != list) {
        const size_t size = strlen(rest), gap = (size_t)(rest - own) + 1;
        char* to = *rest == ':' ? own : own - 1;
        memmove(to, to + gap, size + (*rest == ':' ? 0 : 1));
        memset(to + strlen(to), 0, gap);
        return true;
    }
    // The earlier variables move up, since some programs find the auxiliary vector after the last.
    memmove(environ + 1, environ, index * sizeof(*environ));
    environ++;
    return false;
}

// The constructors of other libraries run earlier, and a program that they start gets it twice.
void hide_from_environment(void) {
    while (hide_once()) {
    }
}

static bool can_pass_on(const char* program) {
    const int error = errno;
    // Like the next program, access() lacks the capabilities that were kept over a change of user.
    const bool can = is_tracking() && access(library_path, R_OK) == 0 && getuid() == geteuid() && getgid() == getegid() &&
                     alloc_is_file(library_path, &shared->library) &&
                     alloc_judge_program(program, &shared->loader) == ALLOC_LOADS;
    errno = error;
    return can;
}

// One call of any function that starts a program.
struct launch {
    int function;
    const char* name;
    char* const* arguments;
    int fd;
    // For execveat(), `name` is the whole path, and this is what the program gave.
    const char* relative_name;
    int flags;
    pid_t* pid;
    const posix_spawn_file_actions_t* actions;
    const posix_spawnattr_t* attributes;
};

static int call_next(const struct launch* launch, char* const* variables) {
    switch (launch->function) {
    case NEXT_execve:
        return NEXT(execve)(launch->name, launch->arguments, variables);
    case NEXT_execvpe:
        return NEXT(execvpe)(launch->name, launch->arguments, variables);
    case NEXT_fexecve:
        return NEXT(fexecve)(launch->fd, launch->arguments, variables);
    case NEXT_execveat:
        return NEXT(execveat)(launch->fd, launch->relative_name, launch->arguments, variables,
                              launch->flags);
    default:
        return ((__typeof__(&posix_spawn))next_functions[launch->function])(
            launch->pid, launch->name, launch->actions, launch->attributes, launch->arguments,
            variables);
    }
}

static __attribute__((noinline)) bool can_pass_on_by_path(const char* name) {
    char found[PATH_MAX];
    const int error = errno;
    const char* program = alloc_search_path(name, found);
    errno = error;
    return can_pass_on(program);
}

static int launch_with_library(const struct launch* launch, char* const* variables) {
    find_next();
    size_t index = 0;
    const size_t count = find_preload(variables, &index);
    const char* others = index != SIZE_MAX ? variables[index] + PREFIX_SIZE : NULL;
    const size_t others_size = others ? strlen(others) : 0;
    const bool searches = launch->function == NEXT_execvpe || launch->function == NEXT_posix_spawnp;
    const bool passes_on =
        launch->name && (searches ? can_pass_on_by_path(launch->name) : can_pass_on(launch->name));
    const size_t size =
        (count + 2) * sizeof(char*) + sizeof(prefix) + sizeof(library_path) + others_size + 1;
    char** changed = passes_on ? ROOM_FOR(size) : NULL;
    if (!changed)
        return call_next(launch, variables);

    char* setting = (char*)(changed + count + 2);
    char* end = stpcpy(stpcpy(setting, prefix), library_path);
    if (others)
        stpcpy(stpcpy(end, ":"), others);
    for (size_t i = 0; i < count; i++)
        changed[i] = variables[i];
    changed[count] = changed[count + 1] = NULL;
    changed[others ? index : count] = setting;
    const int result = call_next(launch, changed);
    release_room(changed);
    return result;
}

static int execute(int function, const char* name, char* const* arguments, char* const* variables) {
    return launch_with_library(
        &(struct launch){.function = function, .name = name, .arguments = arguments}, variables);
}

EXPORTED int execve(const char* path, char* const arguments[], char* const variables[]) {
    return execute(NEXT_execve, path, arguments, variables);
}

EXPORTED int execv(const char* path, char* const arguments[]) {
    return execute(NEXT_execve, path, arguments, environ);
}

EXPORTED int execvpe(const char* name, char* const arguments[], char* const variables[]) {
    return execute(NEXT_execvpe, name, arguments, variables);
}

EXPORTED int execvp(const char* name, char* const arguments[]) {
    return execute(NEXT_execvpe, name, arguments, environ);
}

EXPORTED int fexecve(int fd, char* const arguments[], char* const variables[]) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return launch_with_library(
        &(struct launch){.function = NEXT_fexecve, .name = path, .arguments = arguments, .fd = fd},
        variables);
}

EXPORTED int execveat(int fd, const char* name, char* const arguments[], char* const variables[],
                      int flags) {
    const bool is_whole = fd == AT_FDCWD || *name == '/';
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/self/fd/%d%s%s", fd, *name ? "/" : "", name);
    return launch_with_library(&(struct launch){.function = NEXT_execveat,
                                                .name = is_whole ? name : path,
                                                .arguments = arguments,
                                                .fd = fd,
                                                .relative_name = name,
                                                .flags = flags},
                               variables);
}

static int execute_list(int function, const char* name, const char* first, va_list rest,
                        bool has_variables) {
    va_list copy;
    size_t count = 1;
    va_copy(copy, rest);
    for (const char* argument = first; argument; argument = va_arg(copy, const char*))
        count++;
    va_end(copy);
    char** arguments = alloca(count * sizeof(*arguments));
    for (size_t i = 0; i < count; i++)
        arguments[i] = i == 0 ? (char*)first : va_arg(rest, char*);
    return execute(function, name, arguments, has_variables ? va_arg(rest, char**) : environ);
}

#define EXEC_WITH_LIST(wrapper, function, has_variables)                             \
    EXPORTED int wrapper(const char* name, const char* first, ...) {                 \
        va_list rest;                                                                \
        va_start(rest, first);                                                       \
        const int result = execute_list(function, name, first, rest, has_variables); \
        va_end(rest);                                                                \
        return result;                                                               \
    }

EXEC_WITH_LIST(execl, NEXT_execve, false)
EXEC_WITH_LIST(execle, NEXT_execve, true)
EXEC_WITH_LIST(execlp, NEXT_execvpe, false)

#define SPAWN(wrapper)                                                                            \
    EXPORTED int wrapper(pid_t* pid, const char* name, const posix_spawn_file_actions_t* actions, \
                         const posix_spawnattr_t* attributes, char* const arguments[],            \
                         char* const variables[]) {                                               \
        return launch_with_library(                                                               \
            &(struct launch){NEXT_##wrapper, name, arguments, -1, NULL, 0, pid, actions,          \
                             attributes},                                                         \
            variables);                                                                           \
    }

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

// system() and popen() take no environment, and changing the process's would race with its other
// threads. So their shell is told to replace itself with one that has the library.
static size_t size_for_shell(const char* command) {
    find_next();
    if (!command || strlen(command) > LONGEST_COMMAND || !can_pass_on("/bin/sh"))
        return 0;
    size_t size = 128 + sizeof(library_path);
    for (; *command; command++)
        size += *command == '\'' ? 4 : 1;
    return size;
}

static const char* for_shell(const char* command, char* text) {
    char* end = stpcpy(stpcpy(text, prefix), library_path);
    end = stpcpy(end, "${LD_PRELOAD+:$LD_PRELOAD} exec /bin/sh -c '");
    for (; *command; command++) {
        if (*command == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *command;
    }
    stpcpy(end, "' sh");
    return text;
}

EXPORTED int system(const char* command) {
    const size_t size = size_for_shell(command);
    char* text = size > 0 ? ROOM_FOR(size) : NULL;
    const int status = NEXT(system)(text ? for_shell(command, text) : command);
    release_room(text);
    return status;
}

EXPORTED FILE* popen(const char* command, const char* mode) {
    const size_t size = size_for_shell(command);
    char* text = size > 0 ? ROOM_FOR(size) : NULL;
    FILE* stream = NEXT(popen)(text ? for_shell(command, text) : command, mode);
    release_room(text);
    return stream;
}
