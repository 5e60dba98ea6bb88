// SPDX-License-Identifier: GPL-2.0
#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <sched.h>
#include <system_error>
#include <thread>
#include <vector>

namespace perfx {

unsigned default_jobs() {
    // Each job has tables of its own, and one thread merges them.
    constexpr unsigned most = 16;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
        return most;
    return std::clamp(static_cast<unsigned>(CPU_COUNT(&allowed)), 1U, most);
}

void parallel_for(size_t count, unsigned jobs, const ParallelWork& work) {
    std::atomic<size_t> next = 0;
    std::mutex mutex;
    std::exception_ptr failure;
    const auto run = [&](unsigned worker) {
        try {
            for (size_t index = next++; index < count; index = next++)
                work(index, worker);
        } catch (...) {
            next = count;
            const std::lock_guard lock(mutex);
            if (!failure)
                failure = std::current_exception();
        }
    };
    {
        std::vector<std::jthread> threads;
        try {
            for (unsigned worker = 1; worker < std::min<size_t>(jobs, count); worker++)
                threads.emplace_back(run, worker);
        } catch (const std::system_error&) {
            // At a limit on threads, those that did start do all the work.
        }
        run(0);
    }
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
    std::condition_variable moved;
    std::vector<bool> ready(count);
    size_t consumed = 0;
    bool failed = false;

    const auto step = [&](size_t index, unsigned worker) {
        std::unique_lock lock(mutex);
        moved.wait(lock, [&] { return failed || index < consumed + ahead; });
        if (failed)
            return;
        lock.unlock();
        produce(index, worker);
        lock.lock();
        ready[index] = true;
        // Whoever produces the index that is due consumes it, and those that waited behind it.
        for (; !failed && index == consumed && index < count && ready[index]; index++) {
            lock.unlock();
            consume(index);
            lock.lock();
            consumed++;
            moved.notify_all();
        }
    };
    parallel_for(count, jobs, [&](size_t index, unsigned worker) {
        try {
            step(index, worker);
        } catch (...) {
            const std::lock_guard lock(mutex);
            failed = true;
            moved.notify_all();
            throw;
        }
    });
}

}  // namespace perfx
