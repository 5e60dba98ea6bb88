// SPDX-License-Identifier: GPL-2.0
// The program sees the environment that it would have without perfx. The library takes itself out
// of LD_PRELOAD, and puts itself back for each exec, if the next program can load it. So it also
// follows `env -i`, and a program that outlives the recorder names no path that has ceased to be.
//
// All this may run after vfork(), and so uses only the stack.
#include <alloca.h>
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>

#include "loadable.h"
#include "preload.h"

static const char prefix[] = "LD_PRELOAD=";
enum {
    PREFIX_SIZE = sizeof(prefix) - 1,
    // The stack of a thread may have no room for more.
    MOST_VARIABLES = 4096,
    LONGEST_TEXT = 8192,
};

// Returns the number of variables. The loader goes by the last LD_PRELOAD.
static size_t find_preload(char* const* variables, size_t* index) {
    size_t count = 0;
    for (*index = SIZE_MAX; variables && variables[count]; count++) {
        if (strncmp(variables[count], prefix, PREFIX_SIZE) == 0)
            *index = count;
    }
    return count;
}

void hide_from_environment(void) {
    size_t index = 0;
    find_preload(environ, &index);
    char* list = index != SIZE_MAX && library_path[0] ? environ[index] + PREFIX_SIZE : NULL;
    char* own = list ? strstr(list, library_path) : NULL;
    if (!own)
        return;
    char* rest = own + strlen(library_path);
    if (*rest == ':' || own != list) {
        const size_t size = strlen(rest), gap = (size_t)(rest - own) + 1;
        char* to = *rest == ':' ? own : own - 1;
        memmove(to, to + gap, size + (*rest == ':' ? 0 : 1));
        memset(to + strlen(to), 0, gap);
        return;
    }
    // The earlier variables move up, since some programs find the auxiliary vector after the last.
    memmove(environ + 1, environ, index * sizeof(*environ));
    environ++;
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
    if (count > MOST_VARIABLES || others_size > LONGEST_TEXT || !launch->name ||
        !(searches ? can_pass_on_by_path(launch->name) : can_pass_on(launch->name)))
        return call_next(launch, variables);

    char* setting = alloca(sizeof(prefix) + sizeof(library_path) + others_size + 1);
    char* end = stpcpy(stpcpy(setting, prefix), library_path);
    if (others)
        stpcpy(stpcpy(end, ":"), others);
    char** changed = alloca((count + 2) * sizeof(*changed));
    for (size_t i = 0; i < count; i++)
        changed[i] = variables[i];
    changed[count] = changed[count + 1] = NULL;
    changed[others ? index : count] = setting;
    return call_next(launch, changed);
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
            &(struct launch){NEXT_##wrapper, name, arguments, -1, pid, actions, attributes},      \
            variables);                                                                           \
    }

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

// system() and popen() take no environment, and changing the process's would race with its other
// threads. So their shell is told to replace itself with one that has the library.
static size_t size_for_shell(const char* command) {
    find_next();
    if (!command || strlen(command) > LONGEST_TEXT || !can_pass_on("/bin/sh"))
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
    char* text = alloca(size);
    return NEXT(system)(size > 0 ? for_shell(command, text) : command);
}

EXPORTED FILE* popen(const char* command, const char* mode) {
    const size_t size = size_for_shell(command);
    char* text = alloca(size);
    return NEXT(popen)(size > 0 ? for_shell(command, text) : command, mode);
}
