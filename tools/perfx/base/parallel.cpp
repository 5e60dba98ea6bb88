// SPDX-License-Identifier: GPL-2.0
#include "base/parallel.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <sched.h>
#include <system_error>
#include <thread>
#include <vector>

#include "base/stages.h"

namespace perfx {

unsigned default_jobs() {
    // A set for fewer CPUs than the kernel may have would be refused.
    std::vector<cpu_set_t> allowed(16);
    const size_t size = allowed.size() * sizeof(cpu_set_t);
    if (sched_getaffinity(0, size, allowed.data()) != 0)
        return std::max(std::thread::hardware_concurrency(), 1U);
    return static_cast<unsigned>(CPU_COUNT_S(size, allowed.data()));
}

void parallel_for(size_t count, unsigned jobs, const ParallelWork& work) {
    const size_t workers = std::min<size_t>(jobs, count);
    LoopTimer timer(workers > 1);
    std::atomic<size_t> next = 0;
    std::mutex mutex;
    std::exception_ptr failure;
    // Each worker starts two more, so that the last of hundreds need not wait for all the others.
    const std::function<void(unsigned)> run = [&](unsigned worker) {
        std::array<std::jthread, 2> helpers;
        try {
            for (unsigned i = 0; i < 2 && 2 * worker + 1 + i < workers && next < count; i++)
                helpers[i] = std::jthread(std::cref(run), 2 * worker + 1 + i);
        } catch (const std::system_error&) {
            // At a limit on threads, those that did start do all the work.
        }
        try {
            for (size_t index = next++; index < count; index = next++) {
                const uint64_t begun = timer.begin_item();
                work(index, worker);
                timer.end_item(begun);
            }
        } catch (...) {
            next = count;
            const std::lock_guard lock(mutex);
            if (!failure)
                failure = std::current_exception();
        }
    };
    run(0);
    if (failure)
        std::rethrow_exception(failure);
}

void parallel_in_batches(size_t count, unsigned jobs,
                         const std::function<void(size_t index)>& work) {
    constexpr size_t batch = 256;
    parallel_for((count + batch - 1) / batch, jobs, [&](size_t part, unsigned) {
        for (size_t i = part * batch; i < std::min(count, (part + 1) * batch); i++)
            work(i);
    });
}

void parallel_in_order(size_t count, unsigned jobs, const ParallelWork& produce,
                       const std::function<void(size_t index)>& consume) {
    const size_t ahead = 2 * size_t{jobs};
    std::mutex mutex;
    // One for each index that can be waiting, so that a step wakes one thread and not all.
    std::vector<std::condition_variable> moved(ahead);
    std::vector<bool> ready(count);
    size_t consumed = 0;
    bool failed = false;

    const auto step = [&](size_t index, unsigned worker) {
        std::unique_lock lock(mutex);
        moved[index % ahead].wait(lock, [&] { return failed || index < consumed + ahead; });
        if (failed)
            return;
        lock.unlock();
        produce(index, worker);
        lock.lock();
        ready[index] = true;
        // Whoever produces the index that is due consumes it, and those that waited behind it.
        for (; !failed && index == consumed && index < count && ready[index]; index++) {
            lock.unlock();
            {
                const SerialStep serial;
                consume(index);
            }
            lock.lock();
            moved[consumed++ % ahead].notify_all();
        }
    };
    parallel_for(count, jobs, [&](size_t index, unsigned worker) {
        try {
            step(index, worker);
        } catch (...) {
            const std::lock_guard lock(mutex);
            failed = true;
            for (std::condition_variable& each : moved)
                each.notify_all();
            throw;
        }
    });
}

}  // namespace perfx
