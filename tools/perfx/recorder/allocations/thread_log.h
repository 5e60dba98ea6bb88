// SPDX-License-Identifier: GPL-2.0
// Empties one thread's ring, and keeps its events until the samples of their time have come.
//
// The events are cut into windows. All that is known of an event's time is that it lies in its
// window. A window is bounded by the thread's own stamps and by the moments at which the recorder
// looked at the ring, so even a thread that has gone quiet leaves none open for long.
#pragma once

#include <array>
#include <deque>
#include <memory>

#include "recorder/allocations/preload/log_layout.h"
#include "recorder/allocations/stack_table.h"

namespace perfx {

// ALLOC_MAP and ALLOC_UNMAP are followed by an ALLOC_FRAME whose word is their size.
struct LogEvent {
    // This kind is an allocation and its release, with nothing between them in their window.
    static constexpr uint64_t temporary = ALLOC_STAMP;

    uint64_t kind() const { return head & ALLOC_KIND_MASK; }
    bool allocates() const { return kind() == ALLOC_NEW || kind() == temporary; }
    bool releases() const { return kind() == ALLOC_FREE || kind() == temporary; }
    uint64_t address() const { return without_tag(head) & ~uint64_t{ALLOC_KIND_MASK}; }

    uint64_t head;
    SizeAndStack value;
};

// Both bounds are in ticks, and included.
struct LogWindow {
    uint64_t from;
    uint64_t until;
    std::span<const LogEvent> events;
};

// The windows from one look at a ring.
struct LogBatch {
    // It is a power of two.
    size_t capacity = 0;
    std::unique_ptr<LogEvent[]> events;
    std::vector<LogWindow> windows;
    size_t next = 0;
};

// Keeps used batches, since fresh memory would cost more than the events do.
class LogBatchPool {
public:
    LogBatch take(size_t events);
    void give_back(LogBatch batch);
    size_t bytes_in_use() const { return in_use_ * sizeof(LogEvent); }

private:
    std::array<std::vector<LogBatch>, 64> spares_;
    // These two count events.
    size_t in_use_ = 0;
    size_t spare_ = 0;
};

class ThreadLog {
public:
    // None of its events is before `from`.
    ThreadLog(alloc_slot& slot, uint64_t from, LogBatchPool& pool, StackTable& stacks);
    ThreadLog(const ThreadLog&) = delete;
    ~ThreadLog();

    int pid() const { return pid_; }
    uint64_t image() const { return image_; }
    uint32_t program_flags() const { return program_flags_; }

    // Takes what the ring holds. `before` is a time before this call, and `now()` reads the clock.
    template <typename Now>
    void read(uint64_t before, const Now& now) {
        if (const uint64_t head = published(); head != tail_)
            take(head, now());
        if (!is_in_call_)
            from_ = std::max(from_, before);
    }
    // No window that is yet to be read starts before this.
    uint64_t horizon() const { return from_; }
    // The thread seems to be stopped inside a call, which must not hold up the others for good.
    void give_up_on_call() { is_in_call_ = false; }
    // Its ring held something that the library does not write.
    bool is_damaged() const { return is_damaged_; }

    bool empty() const { return batches_.empty(); }
    const LogWindow& front() const { return batches_.front().windows[batches_.front().next]; }
    // The events up to this one follow those of front() in memory.
    const LogEvent* end_of_front_batch() const {
        return std::to_address(batches_.front().windows.back().events.end());
    }
    void pop();
    // Calls `visit(window)` for those that start no later than `ticks`.
    template <typename Visit>
    void for_each_window(uint64_t ticks, const Visit& visit) const {
        for (const LogBatch& batch : batches_) {
            for (const LogWindow& window : std::span(batch.windows).subspan(batch.next)) {
                if (window.from > ticks)
                    return;
                visit(window);
            }
        }
    }
    void mark_stacks(std::vector<bool>& is_used) const;

private:
    uint64_t published() const;
    void take(uint64_t head, uint64_t now);
    void take_part_of_stack(const alloc_entry& entry);

    alloc_slot& slot_;
    LogBatchPool& pool_;
    StackTable& stacks_;
    const int pid_;
    const uint64_t image_;
    const uint32_t program_flags_;

    uint64_t tail_ = 0;
    uint64_t from_;
    bool is_in_call_ = false;
    bool is_damaged_ = false;
    std::vector<uint64_t> frames_;
    // A stamp follows each stack, while its code is certainly mapped.
    uint32_t undated_stack_ = 0;
    // By the log's own number. Its size is a power of two.
    std::vector<uint32_t> stack_indexes_ = {0};
    std::deque<LogBatch> batches_;
};

}  // namespace perfx
