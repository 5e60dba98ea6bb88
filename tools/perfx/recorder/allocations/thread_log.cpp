// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/thread_log.h"

#include <atomic>
#include <bit>

namespace perfx {

LogBatch LogBatchPool::take(size_t events) {
    const size_t capacity = std::bit_ceil(events);
    std::vector<LogBatch>& spares = spares_[std::countr_zero(capacity)];
    in_use_ += capacity;
    LogBatch batch;
    if (spares.empty()) {
        batch.capacity = capacity;
        batch.events = std::make_unique_for_overwrite<LogEvent[]>(capacity);
    } else {
        batch = std::move(spares.back());
        spares.pop_back();
        spare_ -= capacity;
    }
    return batch;
}

void LogBatchPool::give_back(LogBatch batch) {
    constexpr size_t most_spare = (64 << 20) / sizeof(LogEvent);
    in_use_ -= batch.capacity;
    if (spare_ + batch.capacity > most_spare)
        return;
    spare_ += batch.capacity;
    batch.windows.clear();
    batch.next = 0;
    spares_[std::countr_zero(batch.capacity)].push_back(std::move(batch));
}

ThreadLog::ThreadLog(alloc_slot& slot, uint64_t from, LogBatchPool& pool, StackTable& stacks)
    : slot_(slot),
      pool_(pool),
      stacks_(stacks),
      pid_(slot.pid),
      image_(slot.image),
      program_flags_(slot.program_flags),
      from_(from) {}

ThreadLog::~ThreadLog() {
    for (LogBatch& batch : batches_)
        pool_.give_back(std::move(batch));
}

uint64_t ThreadLog::published() const {
    return std::atomic_ref(slot_.head).load(std::memory_order_acquire);
}

void ThreadLog::take_part_of_stack(const alloc_entry& entry) {
    if ((entry.head & ALLOC_KIND_MASK) == ALLOC_FRAME) {
        if (frames_.size() < ALLOC_MOST_FRAMES)
            frames_.push_back(entry.value);
        return;
    }
    const size_t number = entry.value % (1 << ALLOC_STACK_BITS);
    stack_indexes_.resize(std::max(stack_indexes_.size(), std::bit_ceil(number + 1)));
    stack_indexes_[number] = stacks_.index_of({pid_, image_, entry.value >> ALLOC_STACK_BITS},
                                              frames_, (entry.head & ALLOC_STACK_IS_WHOLE) != 0);
    undated_stack_ = stack_indexes_[number];
    frames_.clear();
}

void ThreadLog::take(uint64_t head, uint64_t now) {
    // The program can write anything to the memory that it shares.
    if (head - tail_ > ALLOC_RING_ENTRIES) {
        is_damaged_ = true;
        tail_ = head;
        std::atomic_ref(slot_.tail).store(head, std::memory_order_release);
        return;
    }
    now = std::max(now, from_);
    LogBatch batch = pool_.take(head - tail_);
    LogEvent *start = batch.events.get(), *out = start;
    const auto end_window = [&](uint64_t until) {
        if (out != start)
            batch.windows.push_back({from_, until, {std::exchange(start, out), out}});
    };

    // A mapping's two events fit, since a stamp comes with it and makes none.
    const LogEvent* const end = start + batch.capacity;
    bool is_exact = false;
    const uint32_t* indexes = stack_indexes_.data();
    uint64_t number_mask = stack_indexes_.size() - 1;
    const alloc_entry* const entries = slot_.entries;
    for (uint64_t at = tail_; at != head; at++) {
        const alloc_entry entry = entries[at % ALLOC_RING_ENTRIES];
        const uint64_t kind = entry.head & ALLOC_KIND_MASK, size = entry.value >> ALLOC_STACK_BITS;
        if (kind == ALLOC_FREE && out != start && out[-1].head == (entry.head | ALLOC_NEW)) {
            out[-1].head = entry.head | LogEvent::temporary;
        } else if (kind <= ALLOC_NEW) [[likely]] {
            *out++ = {entry.head,
                      {size << SizeAndStack::stack_bits | indexes[entry.value & number_mask]}};
        } else if (kind == ALLOC_STAMP) {
            const uint64_t ticks = std::clamp(entry.value, from_, now);
            end_window(ticks);
            from_ = ticks;
            if (undated_stack_ != 0) [[unlikely]]
                stacks_.date(std::exchange(undated_stack_, 0), ticks);
            is_exact = (entry.head & ALLOC_STAMP_IS_EXACT) != 0;
            is_in_call_ = (entry.head & ALLOC_STAMP_STARTS_CALL) != 0;
            continue;
        } else if (kind >= ALLOC_FRAME) {
            take_part_of_stack(entry);
            indexes = stack_indexes_.data();
            number_mask = stack_indexes_.size() - 1;
            continue;
        } else if (static_cast<uint64_t>(end - out) > head - at) {
            *out++ = {entry.head, {indexes[0]}};
            *out++ = {ALLOC_FRAME, {size}};
        }
        if (is_exact) [[unlikely]] {
            end_window(from_);
            is_exact = false;
        }
    }
    end_window(now);
    tail_ = head;
    std::atomic_ref(slot_.tail).store(head, std::memory_order_release);
    if (batch.windows.empty())
        pool_.give_back(std::move(batch));
    else
        batches_.push_back(std::move(batch));
}

void ThreadLog::pop() {
    LogBatch& batch = batches_.front();
    if (++batch.next < batch.windows.size())
        return;
    pool_.give_back(std::move(batch));
    batches_.pop_front();
}

void ThreadLog::mark_stacks(std::vector<bool>& is_used) const {
    for (const uint32_t index : stack_indexes_)
        is_used[index] = true;
    for_each_window(UINT64_MAX, [&](const LogWindow& window) {
        for (const LogEvent& event : window.events) {
            if (event.kind() != ALLOC_FRAME)
                is_used[event.value.stack()] = true;
        }
    });
}

}  // namespace perfx
