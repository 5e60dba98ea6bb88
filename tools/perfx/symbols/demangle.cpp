// SPDX-License-Identifier: GPL-2.0
// libiberty does the work. A crafted name can make it print without end, or loop without
// printing, in too many ways to recognize beforehand. So it runs under limits on both.
#include <array>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <ctime>
#include <unistd.h>

#include "symbols/symbols.h"

// Or libiberty.h declares basename() a second time, differently.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace perfx {
namespace {

// The length bounds the depth of recursion.
constexpr size_t longest_name = 8192;
constexpr size_t longest_result = 65536;
// A real name takes microseconds.
constexpr long tick_nanoseconds = 50'000'000;

// Not null while libiberty runs. Jumping out is safe, as its callback interface keeps its state
// on the stack.
thread_local sigjmp_buf* volatile escape = nullptr;

void give_up() {
    if (escape)
        siglongjmp(*escape, 1);
}

// Whether the watchdog has seen this name before.
thread_local volatile sig_atomic_t seen = 0;

void check_progress(int /*signal*/) {
    if (seen != 0)
        give_up();
    seen = 1;
}

// Ticks with this thread's CPU time. Arming it for each name would cost more than the name does.
class Watchdog {
public:
    Watchdog() {
        struct sigaction action {};
        action.sa_handler = check_progress;
        // The jump does not restore the signal mask.
        action.sa_flags = SA_NODEFER | SA_RESTART;
        sigevent event{};
        event.sigev_notify = SIGEV_THREAD_ID;
        event.sigev_signo = SIGVTALRM;
        event._sigev_un._tid = gettid();
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGVTALRM);
        usable_ = sigaction(SIGVTALRM, &action, nullptr) == 0 &&
                  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr) == 0 &&
                  timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer_) == 0;
        const timespec tick = {.tv_sec = 0, .tv_nsec = tick_nanoseconds};
        const itimerspec ticks = {.it_interval = tick, .it_value = tick};
        if (usable_)
            timer_settime(timer_, 0, &ticks, nullptr);
    }
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;
    ~Watchdog() {
        if (usable_)
            timer_delete(timer_);
    }

private:
    timer_t timer_{};
    bool usable_ = false;
};

struct Output {
    size_t size = 0;
    std::array<char, longest_result> text;
};

void append(const char* piece, size_t size, void* opaque) {
    auto& output = *static_cast<Output*>(opaque);
    if (size > output.text.size() - output.size) {
        give_up();
        return;
    }
    std::memcpy(output.text.data() + output.size, piece, size);
    output.size += size;
}

bool run_libiberty(const char* name, Output& output) {
    sigjmp_buf here;
    if (sigsetjmp(here, 0) != 0) {
        escape = nullptr;
        return false;
    }
    seen = 0;
    escape = &here;
    // Rust's older names are valid C++ too, so it goes first.
    bool done = rust_demangle_callback(name, DMGL_NO_OPTS, append, &output);
    if (!done) {
        output.size = 0;
        done = cplus_demangle_v3_callback(name, DMGL_PARAMS, append, &output);
    }
    escape = nullptr;
    return done;
}

}  // namespace

std::string demangle(std::string_view name) {
    if (name.size() > longest_name ||
        !(name.starts_with("_Z") || name.starts_with("_R") || name.starts_with("_GLOBAL_")))
        return std::string(name);

    // "@plt" or a symbol version.
    const std::string mangled(name.substr(0, name.find('@')));
    thread_local const Watchdog watchdog;
    Output output;
    const bool done = run_libiberty(mangled.c_str(), output);
    if (!done || output.size == 0)
        return std::string(name);
    return std::string(output.text.data(), output.size).append(name.substr(mangled.size()));
}

}  // namespace perfx
