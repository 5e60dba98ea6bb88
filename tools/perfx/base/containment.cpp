// SPDX-License-Identifier: GPL-2.0
#include "base/containment.h"

#include <array>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <mutex>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

namespace perfx {
namespace {

constexpr size_t most_failures = 8;
constexpr long most_microseconds = 250'000;
constexpr size_t fence_size = size_t{1} << 16;

thread_local sigjmp_buf* volatile escape = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

void on_fault(int number) {
    if (escape != nullptr)
        siglongjmp(*escape, 1);
    // It is a fault of our own. It will happen again on return, and be handled as it would have.
    sigaction(number, &earlier_actions[static_cast<size_t>(number)], nullptr);
}

void catch_faults() {
    struct sigaction action {};
    action.sa_handler = on_fault;
    // The jump does not restore the signal mask.
    action.sa_flags = SA_NODEFER;
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE})
        sigaction(number, &action, &earlier_actions[static_cast<size_t>(number)]);
}

[[noreturn]] void work_in_child(size_t first, size_t count, const std::function<void(size_t)>& work,
                                int report) {
    // Its death leaves no core and no message.
    prctl(PR_SET_DUMPABLE, 0);
    close(STDERR_FILENO);
    for (const int number : {SIGPROF, SIGABRT})
        signal(number, SIG_DFL);
    for (size_t i = first; i < count; i++) {
        const itimerval limit = {.it_interval = {},
                                 .it_value = {.tv_sec = 0, .tv_usec = most_microseconds}};
        setitimer(ITIMER_PROF, &limit, nullptr);
        try {
            work(i);
        } catch (...) {
            break;
        }
        write_all(report, "+");
    }
    _exit(0);
}

}  // namespace

std::vector<bool> try_in_child(size_t count, const std::function<void(size_t)>& work) {
    std::vector<bool> survived;
    for (size_t failures = 0; survived.size() < count && failures < most_failures; failures++) {
        Pipe pipe = make_pipe();
        const pid_t child = fork();
        if (child == 0)
            work_in_child(survived.size(), count, work, pipe.write_end.get());
        // At a limit on processes, refusing everything would be the greater harm.
        if (child < 0) {
            survived.resize(count, true);
            break;
        }
        pipe.write_end = Fd();
        for (char mark = 0; TEMP_FAILURE_RETRY(read(pipe.read_end.get(), &mark, 1)) == 1;)
            survived.push_back(true);
        TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
        survived.push_back(false);
    }
    survived.resize(count);
    return survived;
}

bool run_unless_it_faults(const std::function<void()>& work) {
    static std::once_flag once;
    std::call_once(once, catch_faults);
    sigjmp_buf here;
    if (sigsetjmp(here, 0) != 0) {
        escape = nullptr;
        return false;
    }
    escape = &here;
    work();
    escape = nullptr;
    return true;
}

void survive_truncated_files() {
    static const auto page = static_cast<uintptr_t>(getpagesize());
    static std::once_flag once;
    std::call_once(once, [] {
        struct sigaction action {};
        action.sa_sigaction = [](int number, siginfo_t* fault, void*) {
            char* address = static_cast<char*>(fault->si_addr);
            if (fault->si_code != BUS_ADRERR ||
                mmap(address - reinterpret_cast<uintptr_t>(address) % page, page,
                     PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                     0) == MAP_FAILED) {
                signal(number, SIG_DFL);
                raise(number);
            }
        };
        action.sa_flags = SA_SIGINFO;
        sigaction(SIGBUS, &action, nullptr);
    });
}

FencedBuffer::FencedBuffer(size_t size) : size_(size) {
    void* memory = mmap(nullptr, size + fence_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, size, PROT_READ | PROT_WRITE) != 0)
        throw std::bad_alloc();
    data_ = static_cast<std::byte*>(memory);
}

FencedBuffer::~FencedBuffer() {
    munmap(data_, size_ + fence_size);
}

}  // namespace perfx
