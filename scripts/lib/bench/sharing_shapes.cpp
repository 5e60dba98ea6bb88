// SPDX-License-Identifier: GPL-2.0
// sharing_shapes SHAPE: two workers use memory in one way, whose sharing is known, for a short while.
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <sched.h>
#include <semaphore>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct alignas(128) Data {
    volatile long first, second;
    std::atomic<long> counts[2];
    alignas(128) std::atomic<long> far;
} data;

struct alignas(128) Guarded {
    std::mutex lock;
    long total;
    volatile long setting;
} guarded;

namespace {

template <typename Work>
void repeat(Clock::duration time, const Work& work, int batch = 1000) {
    for (const auto end = Clock::now() + time; Clock::now() < end;) {
        for (int i = 0; i < batch; i++)
            work();
    }
}

void compute(int steps) {
    for (unsigned long x = 1; steps > 0; steps--) {
        x = (x ^ x >> 17) * 6364136223846793005;
        asm volatile("" : "+r"(x));
    }
}

// A scheduler may otherwise leave both workers on one CPU.
void take_cpu(int worker) {
    cpu_set_t allowed, own;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    CPU_ZERO(&own);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && worker-- == 0)
            CPU_SET(cpu, &own);
    }
    sched_setaffinity(0, sizeof(own), &own);
}

void in_threads(const std::function<void(int)>& work) {
    const auto start = [&](int self) {
        take_cpu(self);
        work(self);
    };
    const std::jthread first(start, 0), second(start, 1);
}

template <typename First, typename Second>
void side_by_side(const First& first, const Second& second) {
    in_threads([&](int self) { self == 0 ? repeat(400ms, first) : repeat(400ms, second); });
}

// The child maps the segment anew, and so has it at another address.
void in_processes(bool is_padded) {
    const int segment = memfd_create("segment", 0);
    if (ftruncate(segment, sizeof(Data)) != 0)
        exit(1);
    const auto map = [&] {
        return static_cast<Data*>(
            mmap(nullptr, sizeof(Data), PROT_READ | PROT_WRITE, MAP_SHARED, segment, 0));
    };
    Data* shared = map();
    if (fork() == 0) {
        take_cpu(1);
        shared = map();
        std::atomic<long>& own = is_padded ? shared->far : shared->counts[1];
        repeat(400ms, [&] { own++; });
        _exit(0);
    }
    take_cpu(0);
    repeat(400ms, [&] { shared->counts[0]++; });
    wait(nullptr);
}

void with_slots(int apart) {
    std::vector<long> slots(64);
    long* aligned = slots.data() + (-reinterpret_cast<uintptr_t>(slots.data()) % 128) / 8;
    in_threads([&](int self) {
        volatile long* own = aligned + self * apart;
        repeat(400ms, [&] { *own = *own + 1; });
    });
}

// The workers swap their lines at each barrier.
void in_phases(Clock::duration phase) {
    std::barrier barrier(2);
    in_threads([&](int self) {
        for (int round = 0; round < 400ms / phase; round++) {
            std::atomic<long>& own = (round + self) % 2 == 0 ? data.counts[self] : data.far;
            repeat(phase, [&] { own++; });
            barrier.arrive_and_wait();
        }
    });
}

void by_baton() {
    std::binary_semaphore batons[2] = {std::binary_semaphore(1), std::binary_semaphore(0)};
    in_threads([&](int self) {
        for (int round = 0; round < 200; round++) {
            batons[self].acquire();
            repeat(1ms, [&] { data.counts[self]++; });
            batons[1 - self].release();
        }
    });
}

void read_table() {
    std::vector<long> table(256);
    repeat(50ms, [&] { table[std::rand() % table.size()]++; });
    in_threads([&](int) {
        const volatile long* entries = table.data();
        unsigned long i = 0;
        repeat(350ms, [&] { i += entries[i % 256] | 1; });
    });
}

void add_under_lock() {
    const std::lock_guard held(guarded.lock);
    guarded.total++;
}

// The line takes a few percent of the time, and so this runs for longer.
void count_seldom() {
    in_threads([](int self) {
        repeat(3s, [&] { compute(300), data.counts[self]++; }, 100);
    });
}

}  // namespace

int main(int argc, char** argv) {
    const auto read_second = [] { [[maybe_unused]] const long seen = data.second; };
    const std::map<std::string, std::function<void()>> shapes = {
        {"store-beside-load", [&] { side_by_side([] { data.first = 1; }, read_second); }},
        {"store-and-load", [&] { side_by_side([] { data.second = 1; }, read_second); }},
        {"std-atomic", [] { side_by_side([] { data.counts[0]++; }, [] { data.counts[1]++; }); }},
        {"heap-slots", [] { with_slots(1); }},
        {"padded-slots", [] { with_slots(16); }},
        {"mutex", [] { side_by_side(add_under_lock, add_under_lock); }},
        {"beside-mutex",
         [] { side_by_side(add_under_lock, [] { guarded.setting = guarded.setting + 1; }); }},
        {"seldom", count_seldom},
        {"phases-10ms", [] { in_phases(10ms); }},
        {"phases-100ms", [] { in_phases(100ms); }},
        {"baton-1ms", by_baton},
        {"read-table", read_table},
        {"processes", [] { in_processes(false); }},
        {"padded-processes", [] { in_processes(true); }},
    };
    const auto shape = shapes.find(argc == 2 ? argv[1] : "");
    if (shape == shapes.end())
        return 2;
    shape->second();
}
