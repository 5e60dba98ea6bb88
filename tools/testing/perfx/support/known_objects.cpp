// SPDX-License-Identifier: GPL-2.0
// known_objects STEP...: allocates in many ways, and touches each object so that it faults once.
//
// For each fault in probe() it prints what the recorder should find: the process, the address, the
// object's size and the offset, and the function and line that allocated it.
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <map>
#include <memory>
#include <spawn.h>
#include <string>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

#define APART extern "C" __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (printf("failed: %s\n", #condition), _exit(9)))
#define HERE(address, size) Object{(char*)(address), size, __func__, __LINE__}

struct Object {
    char* start;
    size_t size;
    const char* function;
    int line;
};

static const size_t page = getpagesize();
static char** arguments;

static void* page_of(void* address) {
    return (void*)((size_t)address / page * page);
}

static void on_fault(int, siginfo_t* info, void*) {
    syscall(SYS_mprotect, page_of(info->si_addr), page, PROT_READ | PROT_WRITE);
}

APART char probe(volatile char* address) {
    return *address;
}

static Object expect(Object object, size_t offset = 0) {
    char* address = object.start + offset;
    // The page is in memory from here on, so that the probe faults only once.
    *(volatile char*)address = *(volatile char*)address;
    mprotect(page_of(address), page, PROT_NONE);
    probe(address);
    printf("%d %zx %zu %zu %s %d\n", getpid(), (size_t)address, object.size, offset,
           object.function, object.line);
    return object;
}

static void wait_for(int child) {
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
}

APART void from_c() {
    void* aligned = nullptr;
    free(expect(HERE(malloc(24), 24), 23).start);
    free(expect(HERE(malloc(24), 24), 1).start);
    free(expect(HERE(malloc(5 << 20), 5 << 20), 3 << 20).start);
    free(expect(HERE(calloc(7, 11), 77), 76).start);
    free(expect(HERE(calloc(700, 11), 7700), 7000).start);
    free(expect(HERE(aligned_alloc(256, 512), 512), 300).start);
    free(expect(HERE(memalign(64, 100), 100), 64).start);
    free(expect(HERE(valloc(100), 100), 64).start);
    free(expect(HERE((posix_memalign(&aligned, 128, 130) ? nullptr : aligned), 130), 129).start);
    free(expect(HERE(strdup(arguments[0]), strlen(arguments[0]) + 1), 2).start);

    char* text = expect(HERE(malloc(40), 40), 8).start;
    text = expect(HERE(realloc(text, 39), 39), 8).start;
    text = expect(HERE(realloc(text, 1 << 20), 1 << 20), 8).start;
    const Object last = expect(HERE(reallocarray(text, 3, 1 << 20), 3 << 20), 2 << 20);
    volatile size_t too_much = SIZE_MAX / 4;
    CHECK(realloc(last.start, too_much) == nullptr);
    expect(last, 5);
}

struct alignas(256) Wide {
    char bytes[512];
};

static inline __attribute__((always_inline)) Object inlined_maker() {
    return HERE(new char[33], 33);
}

APART void from_cxx() {
    delete (long*)expect(HERE(new long, 8), 4).start;
    delete[] (long*)expect(HERE(new long[5], 40), 32).start;
    delete (long*)expect(HERE(new (std::nothrow) long, 8)).start;
    delete (Wide*)expect(HERE(new Wide, 512), 511).start;
    delete[] (Wide*)expect(HERE(new (std::nothrow) Wide[2], 1024), 600).start;
    delete[] expect(inlined_maker(), 32).start;

    std::vector<int> numbers;
    expect(HERE((numbers.resize(100), numbers.data()), 400), 44);
    std::string text;
    expect(HERE((text.reserve(200), text.data()), 201), 100);
    std::unique_ptr<long> owner;
    expect(HERE((owner = std::make_unique<long>()).get(), 8));
}

APART void from_mallocx() {
    const auto mallocx = (void* (*)(size_t, int))dlsym(RTLD_DEFAULT, "mallocx");
    const auto rallocx = (void* (*)(void*, size_t, int))dlsym(RTLD_DEFAULT, "rallocx");
    const auto sdallocx = (void (*)(void*, size_t, int))dlsym(RTLD_DEFAULT, "sdallocx");
    char* text = expect(HERE(mallocx(90, 0), 90), 80).start;
    sdallocx(expect(HERE(rallocx(text, 9000, 0), 9000), 8000).start, 9000, 0);
}

APART void from_mmap() {
    const int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    const Object all = HERE(mmap(nullptr, 8 * page, access, flags, -1, 0), 8 * page);
    expect(all, 2 * page);
    expect(HERE(mmap(all.start + 2 * page, page, access, flags | MAP_FIXED, -1, 0), page), 9);
    munmap(all.start + 4 * page, page);
    expect(all, 5 * page + 1);
    expect(all, page);
    // The wrappers do not see this one, and its address has no object any more.
    syscall(SYS_mmap, all.start + 4 * page, page, access, flags | MAP_FIXED, -1, 0);
    expect({all.start + 4 * page, 0, "none", 0});
    expect(HERE(mremap(all.start, page, 100 * page, MREMAP_MAYMOVE), 100 * page), 99 * page);
}

APART void after_free() {
    char* kept = (char*)malloc(3000);
    const Object freed = expect(HERE(malloc(3000), 3000), 2000);
    char* guard = (char*)malloc(3000);
    expect(freed, 2001);
    free(freed.start);
    expect({freed.start + 2000, 0, "none", 0});
    asm volatile("" : : "r"(kept), "r"(guard));
}

APART Object make_in_thread() {
    return HERE(malloc(56), 56);
}

APART void across_threads() {
    for (int round = 0; round < 3; round++) {
        Object object;
        std::thread([&] { object = make_in_thread(); }).join();
        free(expect(object, 16).start);
        object = expect(HERE(malloc(56), 56), 16);
        std::thread([&] { free(expect(object, 24).start); }).join();
    }
}

APART void across_forks() {
    const Object inherited = HERE(malloc(72), 72);
    for (const bool is_bare : {false, true}) {
        const int child = is_bare ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
        if (child == 0) {
            free(expect(inherited, 8).start);
            expect(HERE(malloc(72), 72), 8);
            raise(SIGKILL);
        }
        wait_for(child);
        expect(inherited, 8);
    }
}

APART void leaf() {
    expect(HERE(malloc(88), 88), 80);
    _exit(0);
}

APART void across_execs() {
    char step[] = "leaf";
    char* const command[] = {arguments[0], step, nullptr};
    char* const no_variables[] = {nullptr};
    const Object before = HERE(malloc(88), 88);
    int child = 0;
    CHECK(posix_spawn(&child, command[0], nullptr, nullptr, command, no_variables) == 0);
    wait_for(child);
    if ((child = vfork()) == 0)
        _exit(execl(command[0], command[0], step, nullptr));
    wait_for(child);
    CHECK(system(("'" + std::string(command[0]) + "' leaf").c_str()) == 0);
    expect(before);
    execv(command[0], command);
}

// The two plugins are alike but for their names, and so the second takes the first's addresses.
APART void across_plugins() {
    for (const char* name : {"first", "later"}) {
        void* plugin = dlopen((std::string(arguments[0]) + "." + name).c_str(), RTLD_NOW);
        CHECK(plugin != nullptr);
        const auto make = (char* (*)())dlsym(plugin, name);
        char* made = make();
        dlclose(plugin);
        free(expect({made, 48, name, 1}, 8).start);
    }
}

static Object made_in_context;

APART void in_context() {
    made_in_context = HERE(malloc(104), 104);
}

APART void from_coroutine() {
    static char stack[1 << 16];
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = {stack, 0, sizeof(stack)};
    callee.uc_link = &caller;
    makecontext(&callee, in_context, 0);
    swapcontext(&caller, &callee);
    expect(made_in_context);
}

// The two stacks have the same depth and the same innermost frames.
APART Object shared_maker(size_t room) {
    char* volatile buffer = (char*)alloca(room);
    const Object object = HERE(malloc(120), 120);
    return buffer != nullptr ? object : Object();
}

APART void by_left() {
    free(expect(shared_maker(32), 1).start);
}

APART void by_right() {
    free(expect(shared_maker(32), 2).start);
}

APART void by_two_paths() {
    for (int round = 0; round < 3; round++) {
        by_left();
        by_right();
    }
    asm volatile("");
}

// Each function uses only the objects of its own maker, and all take turns at the same addresses.
#define MAKER_AND_USER(name)                                 \
    APART long* make_##name(size_t size) {                   \
        long* object = (long*)malloc(size);                  \
        asm volatile("" : "+r"(object) : "i"(__LINE__));     \
        return object;                                       \
    }                                                        \
    APART void use_##name(long* object, int times) {         \
        while (times-- > 0)                                  \
            __atomic_fetch_add(object + 2, __LINE__, __ATOMIC_RELAXED); \
    }
MAKER_AND_USER(red)
MAKER_AND_USER(green)
MAKER_AND_USER(blue)

static void churn(int seed) {
    static std::atomic<long*> passed[4];
    unsigned state = seed;
    for (int round = 0; round < 400000; round++) {
        state = state * 1664525 + 1013904223;
        const size_t size = 24 + (state >> 28) % 3 * 16;
        const int times = round % 4096 == 0 ? 20000 : 4;
        long* object = state >> 27 & 1 ? make_red(size) : make_green(size);
        (state >> 27 & 1 ? use_red : use_green)(object, times);
        free(object);
        // Another thread is as likely to use and free this one.
        if ((object = passed[state >> 25 & 3].exchange(make_blue(size))) != nullptr)
            use_blue(object, 4);
        free(object);
    }
}

APART void in_turns() {
    std::thread other(churn, 1);
    churn(2);
    other.join();
}

APART void many() {
    for (int round = 0; round < 3000000; round++)
        free(make_red(16 + round % 64));
}

static int handler_calls;

// This prints all that should be the same with and without the recorder.
APART void manners() {
    for (char** variable = environ; *variable != nullptr; variable++)
        puts(*variable);
    for (int fd = 3; fd < 1024; fd++)
        CHECK(close(fd) != 0);
    CHECK(dlerror() == nullptr);
    printf("%d\n", dlsym(RTLD_DEFAULT, "mallocx") != nullptr);

    volatile size_t too_much = SIZE_MAX / 4;
    for (size_t size = 0; size < 300000; size += 1 + size / 3) {
        errno = EDOM;
        void* volatile object = malloc(size);
        CHECK(object != nullptr && (size < 16 || (size_t)object % 16 == 0));
        CHECK(malloc_usable_size(object) >= size);
        free(object);
        CHECK(errno == EDOM);
    }
    void* volatile none = malloc(too_much);
    CHECK(none == nullptr && errno == ENOMEM);
    CHECK((none = calloc(too_much, 8)) == nullptr);
    CHECK((none = new (std::nothrow) char[too_much]) == nullptr);
    std::set_new_handler([] {
        if (++handler_calls == 3)
            std::set_new_handler(nullptr);
    });
    try {
        none = new char[too_much];
    } catch (const std::bad_alloc&) {
        printf("bad_alloc after %d\n", handler_calls);
    }
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, nullptr, &blocked);
    CHECK(sigisemptyset(&blocked));
    CHECK(system("echo \"$0\" 'it'\\''s' ${LD_PRELOAD-unset}; exit 3") == 3 << 8);
}

APART void await_line() {
    puts("ready");
    getchar();
}

int main(int count, char** words) {
    arguments = words;
    setvbuf(stdout, nullptr, _IOLBF, 0);
    struct sigaction action = {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, nullptr);
#define STEP(name) {#name, name}
    const std::map<std::string, void (*)()> steps = {
        STEP(from_c),         STEP(from_cxx),     STEP(from_mallocx),   STEP(from_mmap),
        STEP(after_free),     STEP(across_forks), STEP(across_threads), STEP(across_execs),
        STEP(across_plugins), STEP(leaf),         STEP(from_coroutine), STEP(by_two_paths),
        STEP(in_turns),       STEP(many),         STEP(manners),        STEP(await_line)};
    for (int i = 1; i < count; i++)
        steps.at(words[i])();
    return 0;
}
