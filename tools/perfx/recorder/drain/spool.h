// SPDX-License-Identifier: GPL-2.0
// Extends one of the kernel's rings into the recorder's own memory.
//
// Two threads share a spool. A drainer calls fill() when the ring is filling, and copies what is
// there into a block. The collector calls take(), which gives it the blocks in order, and then
// reads the rest straight from the ring. So a quiet ring needs no drainer, and the collector always
// gets all that the kernel has written so far, which is what a FINISHED_ROUND record promises.
//
// Neither thread ever waits for the other, since either can be kept off its CPU for longer than the
// ring lasts. Each copies first, and then moves the ring's tail with a compare-and-swap. The one
// that finds the tail moved has copied bytes that the kernel may have overwritten, and its copy is
// thrown away. The drainer lists its block before it moves the tail, so the collector never meets a
// gap. A listed block is good exactly if it starts where the collector has got to.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "live/events/ring.h"
#include "recorder/drain/backlog.h"

namespace perfx {

class Spool {
public:
    // Appends a record without what need not be kept. With `is_urgent`, room is running out. Both
    // threads call it, and the record may change meanwhile, in which case it may throw.
    using Trim = std::function<void(Bytes record, bool is_urgent, std::string& records)>;

    // Without `trim`, the ring may hold any bytes.
    Spool(RingView ring, Backlog& backlog, Trim trim = nullptr);
    Spool(const Spool&) = delete;
    Spool& operator=(const Spool&) = delete;

    // This is the drainer's. It copies nothing while the backlog is at its limit.
    void fill();

    // These are the collector's. Positions count the bytes that the kernel has ever written.
    uint64_t position() const { return position_; }
    // Appends the next piece, unless position() has reached `until`. A piece ends where the
    // kernel's head has been, or with `trim` after some record.
    bool take(uint64_t until, std::string& records);
    // Whether the ring has had so little room that something may not have fitted. The second starts
    // afresh at each call.
    bool has_been_full() const { return has_been_full_; }
    bool has_been_full_again() { return has_been_full_.exchange(false); }

    // Any thread may call these.
    uint64_t head() const;
    // Whether the ring could be full before the kernel's next wake-up.
    bool is_filling() const { return used() > ring_.data.size() / 8 * 3; }

private:
    struct Block {
        uint64_t from = 0;
        uint64_t to = 0;
        std::string bytes;
        // The most that it has held, which is what it counts for in the backlog.
        size_t charged = 0;
        Block* next = nullptr;
    };

    // Passes blocks from one thread to the other, with no lock.
    class Handover {
    public:
        explicit Handover(bool is_in_order) : is_in_order_(is_in_order) {}
        Handover(const Handover&) = delete;
        Handover& operator=(const Handover&) = delete;
        ~Handover();

        void push(std::unique_ptr<Block> block);
        // The oldest, if it is in order. Otherwise a recent one, which may still be in the cache.
        std::unique_ptr<Block> pop();

    private:
        const bool is_in_order_;
        std::atomic<Block*> pushed_ = nullptr;
        // These are the popping thread's.
        Block* taken_ = nullptr;
    };

    uint64_t tail() const;
    size_t used() const;
    uint64_t copy(uint64_t from, std::string& bytes) const;
    uint64_t copy_trimmed(uint64_t from, uint64_t end, std::string& bytes) const;
    void note_the_room();
    bool move_tail(uint64_t from, uint64_t to) const;
    void recycle(std::unique_ptr<Block> block);

    const RingView ring_;
    Backlog& backlog_;
    const Trim trim_;
    Handover filled_{true};
    Handover emptied_{false};
    std::atomic<bool> has_been_full_ = false;
    uint64_t position_;
};

}  // namespace perfx
