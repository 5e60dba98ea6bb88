// SPDX-License-Identifier: GPL-2.0
#include "recorder/drain/spool.h"

#include <utility>

namespace perfx {

Spool::Handover::~Handover() {
    while (pop()) {
    }
}

void Spool::Handover::push(std::unique_ptr<Block> block) {
    Block* const pushed = block.release();
    pushed->next = pushed_.load();
    while (!pushed_.compare_exchange_weak(pushed->next, pushed)) {
    }
}

std::unique_ptr<Spool::Block> Spool::Handover::pop() {
    if (taken_ == nullptr || !is_in_order_) {
        // The list has the newest first.
        Block* newest = pushed_.load() != nullptr ? pushed_.exchange(nullptr) : nullptr;
        while (newest != nullptr) {
            Block* const block = std::exchange(newest, newest->next);
            block->next = std::exchange(taken_, block);
        }
    }
    return std::unique_ptr<Block>(taken_ != nullptr ? std::exchange(taken_, taken_->next)
                                                    : nullptr);
}

Spool::Spool(RingView ring, Backlog& backlog, Trim trim)
    : ring_(ring), backlog_(backlog), trim_(std::move(trim)), position_(tail()) {}

uint64_t Spool::head() const {
    return std::atomic_ref(*ring_.head).load(std::memory_order_acquire);
}

uint64_t Spool::tail() const {
    return std::atomic_ref(*ring_.tail).load();
}

// In this order, a delay between the two readings cannot make the ring seem fuller than it was.
size_t Spool::used() const {
    const uint64_t end = head();
    return static_cast<size_t>(end - std::min(end, tail()));
}

// The ring is at its fullest just before the tail moves, as the kernel has gone on writing.
void Spool::note_the_room() {
    if (used() + ring_.least_room >= ring_.data.size())
        has_been_full_ = true;
}

bool Spool::move_tail(uint64_t from, uint64_t to) const {
    __u64 expected = from;
    return std::atomic_ref(*ring_.tail).compare_exchange_strong(expected, to);
}

// Returns the position that it got to. That is `from` if it saw that the other thread was quicker.
uint64_t Spool::copy(uint64_t from, std::string& bytes) const try {
    const uint64_t end = head();
    if (end - from > ring_.data.size())
        throw Error("the kernel's buffer claims to hold more than its size");
    if (trim_)
        return copy_trimmed(from, end, bytes);
    const auto size = static_cast<size_t>(end - from);
    const std::string_view first = ring_.data.substr(from % ring_.data.size(), size);
    bytes.reserve(std::max(bytes.capacity(), bytes.size() + size));
    bytes.append(first).append(ring_.data.substr(0, size - first.size()));
    return end;
} catch (const Error&) {
    if (tail() == from)
        throw;
    return from;
}

// Records with stacks are slow to copy, so their room is given back in parts.
uint64_t Spool::copy_trimmed(uint64_t from, uint64_t end, std::string& bytes) const {
    constexpr size_t largest_piece = 2 << 20;
    const std::string_view data = ring_.data;
    const bool is_urgent = end - from > data.size() / 3 * 2;
    std::string joined;
    uint64_t at = from;
    while (at != end && at - from < std::min(data.size() / 8, largest_piece)) {
        // Records are aligned to the header's size, so a header never wraps.
        std::string_view record = data.substr(at % data.size());
        const auto header = ByteReader(bytes_of(record)).read<perf_event_header>();
        if (header.size < sizeof(header) || header.size > end - at)
            throw Error("the kernel's ring buffer holds a record of impossible size");
        if (header.size > record.size())
            record = joined.assign(record).append(data.substr(0, header.size - record.size()));
        trim_(bytes_of(record.substr(0, header.size)),
              is_urgent || backlog_.bytes > backlog_.limit / 4 * 3, bytes);
        at += header.size;
    }
    return at;
}

void Spool::fill() {
    const uint64_t until = head();
    for (uint64_t from = tail(); from < until; from = tail()) {
        if (backlog_.bytes >= backlog_.limit) {
            backlog_.has_been_full = true;
            return;
        }
        std::unique_ptr<Block> block = emptied_.pop();
        if (!block)
            block = std::make_unique<Block>();
        block->bytes.clear();
        block->from = from;
        const uint64_t to = block->to = copy(from, block->bytes);
        if (const size_t size = sizeof(Block) + block->bytes.size(); size > block->charged)
            backlog_.bytes += size - std::exchange(block->charged, size);
        note_the_room();
        filled_.push(std::move(block));
        move_tail(from, to);
    }
}

// Memory that was used before takes no page faults, but a busy ring must find room in the backlog.
void Spool::recycle(std::unique_ptr<Block> block) {
    if (backlog_.bytes > backlog_.limit / 2)
        backlog_.bytes -= block->charged;
    else
        emptied_.push(std::move(block));
}

bool Spool::take(uint64_t until, std::string& records) {
    while (position_ < until) {
        if (std::unique_ptr<Block> block = filled_.pop()) {
            const bool is_good = block->from == position_;
            if (is_good) {
                // The drainer may not have got that far yet.
                move_tail(block->from, block->to);
                position_ = block->to;
                records += block->bytes;
            }
            recycle(std::move(block));
            if (is_good)
                return true;
        } else if (tail() == position_) {
            const size_t size = records.size();
            const uint64_t to = copy(position_, records);
            note_the_room();
            if (to != position_ && move_tail(position_, to)) {
                position_ = to;
                return true;
            }
            records.resize(size);
        }
    }
    return false;
}

}  // namespace perfx
