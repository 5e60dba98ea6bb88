// SPDX-License-Identifier: GPL-2.0
#include "recorder/output_thread.h"

#include "live/host/own_cpus.h"

namespace perfx {

OutputThread::OutputThread(RecordOutput& output, bool compresses, size_t most_queued,
                           std::set<int> cpus)
    : output_(output), compresses_(compresses), most_queued_(most_queued), cpus_(std::move(cpus)) {
    try {
        thread_ = std::thread([this] { run(); });
    } catch (const std::system_error&) {
        // The process may have no more threads, so hand_over() does the writing.
        return;
    }
}

OutputThread::~OutputThread() {
    {
        const std::lock_guard lock(mutex_);
        is_ending_ = true;
    }
    has_work_.notify_one();
    if (thread_.joinable())
        thread_.join();
}

void OutputThread::hand_over(std::string& records) {
    if (records.empty())
        return;
    std::unique_lock lock(mutex_);
    queued_bytes_ += records.size();
    queue_.push_back(std::exchange(records, {}));
    if (!thread_.joinable())
        write_next(lock);
    if (!spares_.empty()) {
        spare_bytes_ -= spares_.back().capacity();
        records = std::move(spares_.back());
        spares_.pop_back();
    }
    lock.unlock();
    has_work_.notify_one();
}

void OutputThread::wait() {
    std::unique_lock lock(mutex_);
    is_idle_.wait(lock, [&] { return queued_bytes_ == 0 || exception_; });
    if (exception_)
        std::rethrow_exception(exception_);
}

bool OutputThread::is_backed_up() const {
    const std::lock_guard lock(mutex_);
    return queued_bytes_ >= most_queued_;
}

bool OutputThread::has_failed() const {
    const std::lock_guard lock(mutex_);
    return has_failed_ || exception_;
}

uint64_t OutputThread::expected_size() const {
    const std::lock_guard lock(mutex_);
    return written_ + (compresses_ ? 0 : queued_bytes_);
}

void OutputThread::write_next(std::unique_lock<std::mutex>& lock) {
    // zstd's highest levels take seconds for this much. More would lose samples, or delay the end.
    constexpr size_t most_at_leisure = 8 << 20;
    const bool is_in_haste = queued_bytes_ > std::min(most_at_leisure, most_queued_ / 2);
    std::string records = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    output_.write(records, is_in_haste);
    lock.lock();

    written_ = output_.size();
    has_failed_ = output_.failure().has_value();
    queued_bytes_ -= records.size();
    if (queued_bytes_ == 0)
        is_idle_.notify_one();
    if (spare_bytes_ + records.capacity() <= most_queued_ / 4) {
        records.clear();
        spare_bytes_ += spares_.emplace_back(std::move(records)).capacity();
    }
}

void OutputThread::run() try {
    std::optional<CpuBinding> binding;
    if (!cpus_.empty())
        binding.emplace(cpus_);
    for (std::unique_lock lock(mutex_);; write_next(lock)) {
        has_work_.wait(lock, [&] { return !queue_.empty() || is_ending_; });
        if (queue_.empty())
            return;
    }
} catch (...) {
    const std::lock_guard lock(mutex_);
    exception_ = std::current_exception();
    is_idle_.notify_one();
}

}  // namespace perfx
