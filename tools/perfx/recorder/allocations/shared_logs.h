// SPDX-License-Identifier: GPL-2.0
// The recorder's side of the preloaded library and of its logs (preload/log_layout.h).
//
// Both are files without names, which the workload reaches through the recorder's descriptors in
// /proc. So only a process that may trace the recorder can open them, and nothing is left behind.
// The workload can write anything to the logs, so no value from them is trusted.
#pragma once

#include <memory>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "recorder/allocations/preload/log_layout.h"

namespace perfx {

class SharedLogs {
public:
    // It gives its slot back when it is destroyed, so the thread must have ended by then.
    class Slot {
    public:
        Slot(SharedLogs& logs, uint32_t index);
        Slot(const Slot&) = delete;
        ~Slot();

        alloc_slot& memory() const { return *memory_; }

    private:
        SharedLogs& logs_;
        const uint32_t index_;
        alloc_slot* memory_;
    };

    // `clock` is that of the samples, or nothing if their times follow the CPU's counter.
    explicit SharedLogs(std::optional<clockid_t> clock);
    SharedLogs(const SharedLogs&) = delete;
    ~SharedLogs();

    const std::string& library_path() const { return library_path_; }
    const alloc_file& loader() const { return loader_; }
    // See alloc_header::clock.
    int32_t tick_clock() const { return tick_clock_; }
    uint64_t ticks_per_microsecond() const { return ticks_per_microsecond_; }

    // These two return what is new since the last call.
    std::vector<std::unique_ptr<Slot>> take_opened_slots();
    std::vector<alloc_notice> take_notices();
    bool has_lost_notices() const;

    // Sleeps until a thread's ring is filling, wake() is called, or the time is up.
    void wait(uint64_t nanoseconds);
    void wake();
    // Tells the workload to log no more.
    void close();

private:
    Fd library_;
    Fd logs_;
    std::string library_path_;
    alloc_file loader_{};
    int32_t tick_clock_ = -1;
    uint64_t ticks_per_microsecond_ = 0;
    alloc_header* header_ = nullptr;
    bool is_closed_ = false;
    std::vector<bool> is_taken_;
    uint32_t opened_slots_ = 0;
    uint32_t notices_taken_ = 0;
};

}  // namespace perfx
