// SPDX-License-Identifier: GPL-2.0
// A JIT compiler that logs ten functions at one address in turn. The Nth causes 50 * N page faults.
// With "counter" its times are the CPU's, and with "remove" it removes its dump at once.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef void Touch(volatile char* memory, long pages);
extern const char __start_template[], __stop_template[];

__attribute__((section("template"), used)) static void touch(volatile char* memory, long pages) {
    for (long i = 0; i < pages; i++)
        memory[i * 4096] = 1;
}

static uint64_t now(int uses_counter) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    uint64_t value = time.tv_sec * 1000000000ULL + time.tv_nsec;
    if (uses_counter) {
#ifdef __x86_64__
        value = __builtin_ia32_rdtsc();
#else
        asm volatile("mrs %0, cntvct_el0" : "=r"(value));
#endif
    }
    return value;
}

int main(int count, char** words) {
    const int uses_counter = count > 1 && strcmp(words[1], "counter") == 0;
    const uint64_t pid = getpid(), size = __stop_template - __start_template;
    char path[32];
    sprintf(path, "jit-%d.dump", getpid());
    FILE* dump = fopen(path, "w+");
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
    if (count > 1 && strcmp(words[1], "remove") == 0)
        unlink(path);
    const uint64_t header[] = {0x4a695444 | 1ULL << 32, 40, pid << 32, now(uses_counter),
                               uses_counter};
    fwrite(header, sizeof(header), 1, dump);

    char* code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    memcpy(code, __start_template, size);
    __builtin___clear_cache(code, code + size);
    for (long n = 1; n <= 10; n++) {
        char name[8] = {0};
        sprintf(name, "f%ld", n);
        // The pauses are far longer than the error in relating the clocks.
        usleep(5000);
        const uint64_t load[] = {(56 + sizeof(name) + size) << 32,
                                 now(uses_counter),
                                 pid,
                                 (uintptr_t)code,
                                 (uintptr_t)code,
                                 size,
                                 n};
        fwrite(load, sizeof(load), 1, dump);
        fwrite(name, sizeof(name), 1, dump);
        fwrite(code, size, 1, dump);
        usleep(5000);
        char* memory = mmap(0, 50 * n * 4096, 3, MAP_PRIVATE | MAP_ANON, -1, 0);
        madvise(memory, 50 * n * 4096, MADV_NOHUGEPAGE);
        ((Touch*)code)(memory, 50 * n);
    }
    puts("done");
    fflush(stdout);
    getchar();
}
