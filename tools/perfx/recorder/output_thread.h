// SPDX-License-Identifier: GPL-2.0
// Compresses and writes on a thread of its own, so that a slow disk or reader holds nothing else
// up.
//
// Between hand_over() and the return of wait(), that thread owns the RecordOutput's records, size
// and failure. The caller may only install() it meanwhile, which touches none of those.
#pragma once

#include <condition_variable>
#include <deque>
#include <set>
#include <thread>

#include "recorder/record_output.h"

namespace perfx {

class OutputThread {
public:
    // The thread runs on `cpus`, or if that is empty, on any.
    OutputThread(RecordOutput& output, bool compresses, size_t most_queued, std::set<int> cpus);
    OutputThread(const OutputThread&) = delete;
    OutputThread& operator=(const OutputThread&) = delete;
    // Writes what is still queued.
    ~OutputThread();

    // Takes whole records, and leaves `records` empty. It never waits, so ask is_backed_up() before
    // collecting more.
    void hand_over(std::string& records);
    // Returns once all is written.
    void wait();

    bool is_backed_up() const;
    bool has_failed() const;
    // The recording will be at least this large once all is written.
    uint64_t expected_size() const;

private:
    void run();
    void write_next(std::unique_lock<std::mutex>& lock);

    RecordOutput& output_;
    const bool compresses_;
    const size_t most_queued_;
    const std::set<int> cpus_;

    // This guards what follows.
    mutable std::mutex mutex_;
    std::condition_variable has_work_, is_idle_;
    std::deque<std::string> queue_;
    // With those that are being written.
    size_t queued_bytes_ = 0;
    // Emptied buffers, whose memory need not be faulted in again, and their capacity in all.
    std::vector<std::string> spares_;
    size_t spare_bytes_ = 0;
    uint64_t written_ = 0;
    bool has_failed_ = false;
    bool is_ending_ = false;
    std::exception_ptr exception_;

    std::thread thread_;
};

}  // namespace perfx
