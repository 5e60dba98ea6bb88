// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/tracking_warnings.h"

#include <fmt/core.h>

#include "base/text.h"
#include "recorder/allocations/preload/loadable.h"

namespace perfx {
namespace {

struct GapWording {
    std::string_view cause;
    const char* hint;
};

// By alloc_program.
constexpr auto program_wordings = std::to_array<GapWording>({
    {"it did not load perfx's library",
     "the library is passed on only by a tracked program, as the same user, and in the same "
     "namespaces"},
    {"it cannot be read", "make it readable"},
    {"it is statically linked", "link it dynamically; a Go program's heap cannot be tracked"},
    {"it is a 32-bit program", "build it for 64 bits"},
    {"it has another dynamic loader than perfx", "build perfx with that program's C library"},
    {"it is setuid or setgid", "run it as its owner, or run a copy without that bit"},
});

// By alloc_failure.
constexpr auto failure_wordings = std::to_array<GapWording>({
    {"its log was overwritten", "look for a stray write in the program"},
    {"there were more threads than logs", "run fewer threads at once, and check `ulimit -f`"},
    {"there was no room to map a log", "raise its `ulimit -v`"},
    {"the recorder stopped reading the logs", "do not stop the recorder while the command runs"},
    {"it is in another PID namespace", "run perfx inside that namespace"},
    {"too many of a thread's allocations were interrupted and never finished",
     "do not leave a signal's handler by longjmp() while the program allocates"},
    {"a signal's handler forked it in the middle of an allocation", "fork outside the handler"},
    {"it opened a library with RTLD_DEEPBIND, whose calls of malloc() and free() cannot be seen",
     "open the library without that flag"},
    {"it confined itself with seccomp, which may forbid the system calls of perfx's library",
     "run it with its sandbox turned off"},
});

std::string some_programs(const std::set<std::string>& paths) {
    return paths.size() == 1 ? *paths.begin()
                             : fmt::format("{} (and {})", *paths.begin(),
                                           counted(paths.size() - 1, "other program"));
}

Error untracked_programs(const std::set<std::string>& paths, const GapWording& wording) {
    return Error(fmt::format("the allocations of {} are not tracked, as {}", some_programs(paths),
                             wording.cause),
                 wording.hint);
}

Error stopped_processes(uint64_t count, const GapWording& wording) {
    return Error(
        fmt::format("the tracking of allocations stopped in {}, as {}",
                    count == 1 ? "a process" : fmt::format("{} processes", count), wording.cause),
        wording.hint);
}

}  // namespace

std::optional<Error> why_command_is_untracked(const std::string& name, const alloc_file& loader) {
    std::array<char, PATH_MAX> found{};
    const char* path = alloc_search_path(name.c_str(), found.data());
    const alloc_program verdict = alloc_judge_program(path, &loader);
    if (verdict == ALLOC_LOADS || (verdict == ALLOC_IS_UNREADABLE && access(path, X_OK) != 0))
        return std::nullopt;
    return untracked_programs({name}, program_wordings.at(verdict));
}

std::vector<Error> warnings_of(const TrackingGaps& gaps, const alloc_file& loader) {
    std::map<alloc_program, std::set<std::string>> by_cause;
    for (const std::string& path : gaps.without_library) {
        // One that is gone says no more than that it did not load the library.
        const bool exists = access(path.c_str(), F_OK) == 0;
        by_cause[exists ? alloc_judge_program(path.c_str(), &loader) : ALLOC_LOADS].insert(path);
    }
    // The library itself starts a shell that only executes another, for system() and popen().
    for (const std::string& path : gaps.launchers) {
        const alloc_program verdict = alloc_judge_program(path.c_str(), &loader);
        if (verdict != ALLOC_LOADS && verdict != ALLOC_IS_UNREADABLE)
            by_cause[verdict].insert(path);
    }

    std::vector<Error> warnings;
    warnings.reserve(by_cause.size());
    for (const auto& [verdict, paths] : by_cause)
        warnings.push_back(untracked_programs(paths, program_wordings.at(verdict)));
    if (!gaps.with_own_malloc.empty())
        warnings.emplace_back(
            fmt::format("{} has its own malloc(), so only its mappings are tracked",
                        some_programs(gaps.with_own_malloc)),
            "link the allocator as a shared library");
    if (!gaps.in_go.empty())
        warnings.emplace_back(fmt::format("{} is a Go program, so only what its C code allocates "
                                          "is tracked",
                                          some_programs(gaps.in_go)),
                              "Go's own heap profile has the rest");
    if (gaps.damaged_logs > 0)
        warnings.push_back(stopped_processes(gaps.damaged_logs, failure_wordings[0]));
    for (const auto& [failure, count] : gaps.failures)
        warnings.push_back(stopped_processes(
            count, failure_wordings[failure < failure_wordings.size() ? failure : 0]));
    return warnings;
}

}  // namespace perfx
