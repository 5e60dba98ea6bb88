// SPDX-License-Identifier: GPL-2.0
// awkward_allocations STEP: allocates where a preloaded library could easily do harm or go wrong.
// A step that ends well prints "ok".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : _exit(__LINE__ % 255 + 1))

enum { PAGE = 64 << 10, SIGNALS = 200 };

static char* volatile kept;
static char* pages[SIGNALS];
static volatile int count, is_child;

APART void probe(volatile char* address) {
    *address = 1;
}

APART void* map(size_t size) {
    void* address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(address != MAP_FAILED);
    return address;
}

// Each signal is set off by the loop, so that it gets on between two of them.
static void allocate_under(void (*handler)(int), int signals) {
    signal(SIGALRM, handler);
    for (int armed = -1, seen; (seen = count) < signals && !is_child; free(kept)) {
        if (armed != seen) {
            armed = seen;
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL);
        }
        kept = malloc(24);
    }
}

static void map_a_page(int signal) {
    pages[count] = map(PAGE);
    count++;
}

static void mapping_handler(void) {
    allocate_under(map_a_page, SIGNALS);
    for (int i = 0; i < SIGNALS; i++)
        probe(pages[i]);
}

static void fork_a_child(int signal) {
    int status = 0;
    const int child = count % 2 ? fork() : _Fork();
    is_child = child == 0;
    CHECK(is_child || (waitpid(child, &status, 0) == child && status == 0));
    count++;
}

static void forking_handler(void) {
    allocate_under(fork_a_child, 40);
    for (int i = 0; i < 1000; i++)
        free(kept = malloc(24));
    if (is_child)
        _exit(0);
}

static void failed_unmapping(void) {
    char* address = map(PAGE);
    CHECK(munmap(address, (size_t)1 << 49 | (size_t)1 << 62) != 0);
    probe(address);
}

// These two call a function on another stack. The second's unwind table claims a caller there.
void enter(void* top, void (*function)(void));
void enter_unmarked(void* top, void (*function)(void));
#if defined(__x86_64__)
#define OUTERMOST ".cfi_undefined rip;"
#define UNMARKED ""
#define SWITCH "push %rbx; mov %rsp, %rbx; mov %rdi, %rsp; call *%rsi; mov %rbx, %rsp; pop %rbx;"
#else
#define OUTERMOST ".cfi_undefined x30;"
#define UNMARKED ".cfi_def_cfa_offset 16; .cfi_offset x30, -8;"
#define SWITCH \
    "stp x19, x30, [sp, -16]!; mov x19, sp; mov sp, x0; blr x1; mov sp, x19;" \
    "ldp x19, x30, [sp], 16;"
#endif
__asm__(".text; enter: .cfi_startproc;" OUTERMOST SWITCH "ret; .cfi_endproc");
__asm__(".text; enter_unmarked: .cfi_startproc;" UNMARKED SWITCH "ret; .cfi_endproc");

APART void* xmalloc(size_t size) {
    void* address = malloc(size);
    CHECK(address);
    return address;
}

APART void first_task(void) {
    kept = xmalloc(1 << 20);
}

APART void second_task(void) {
    kept = xmalloc(2 << 20);
}

static void coroutines(void) {
    char* stack = map(2 * PAGE);
    enter(stack + PAGE, first_task);
    enter(stack + PAGE, second_task);
    probe(kept + PAGE);
    enter_unmarked(stack + PAGE, first_task);
    munmap(stack + PAGE, PAGE);
    enter_unmarked(stack + PAGE, first_task);
}

static void deep_binding(void) {
    CHECK(dlopen("libm.so.6", RTLD_NOW | RTLD_DEEPBIND));
    second_task();
    probe(kept + PAGE);
}

static void sandbox(void) {
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigprocmask, 0, 1),
                                  BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
                                  BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    second_task();
    probe(kept + PAGE);
}

static char* const leaf_command[] = {"/proc/self/exe", "leaf", NULL};

static void leaf(void) {
    second_task();
    probe(kept + PAGE);
    _exit(0);
}

static void* spawn_with_many_variables(void* unused) {
    static char* variables[30000];
    for (int i = 0; i < 29999; i++)
        variables[i] = "A=1";
    int child = 0, status = 0;
    CHECK(posix_spawn(&child, leaf_command[0], NULL, NULL, leaf_command, variables) == 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return unused;
}

static pthread_t start_small_thread(void* (*function)(void*)) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    CHECK(pthread_create(&thread, &attributes, function, NULL) == 0);
    return thread;
}

static void small_stack(void) {
    pthread_join(start_small_thread(spawn_with_many_variables), NULL);
}

static void exec_at(void) {
    CHECK(write(1, "ok", 2) == 2);
    execveat(open("/proc/self", O_PATH), "exe", leaf_command, environ, 0);
    CHECK(0);
}

static pthread_barrier_t barrier;

static void* allocate_and_stay(void* unused) {
    kept = malloc(24);
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

static void address_limit(void) {
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){200 << 20, 200 << 20}) == 0);
    pthread_barrier_init(&barrier, NULL, 2);
    for (int i = 0; i < 40; i++) {
        start_small_thread(allocate_and_stay);
        pthread_barrier_wait(&barrier);
    }
    kept = xmalloc(100 << 20);
    probe(kept + PAGE);
}

int main(int argc, char** argv) {
#define STEP(name)                   \
    if (strcmp(argv[1], #name) == 0) \
    name()
    STEP(mapping_handler);
    STEP(forking_handler);
    STEP(failed_unmapping);
    STEP(coroutines);
    STEP(deep_binding);
    STEP(sandbox);
    STEP(leaf);
    STEP(small_stack);
    STEP(exec_at);
    STEP(address_limit);
    return write(1, "ok", 2) != 2;
}
