// SPDX-License-Identifier: GPL-2.0
// Merges batches that were made in parallel into one sequence, in order of time.
//
// A batch is what a worker made of one chunk: lines of text, or values of any type. It is cut into
// pieces that each have a time, and sorted by the thread that made it. The merger keeps a heap of
// the batches that have pieces left, ordered by their next piece.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "base/line_buffer.h"

namespace perfx {

class TimedBatch {
public:
    // A run of the batch's characters or items.
    struct Piece {
        uint64_t time;
        size_t start;
        size_t size;
    };

    virtual ~TimedBatch() = default;

    // Puts the pieces in order of time. Those with the same time keep their order.
    void sort();

protected:
    // Makes a piece of all that lies between the last one and `end`, unless that is nothing.
    void end_piece_at(uint64_t time, size_t end) {
        if (end > ended_)
            pieces_.push_back({time, ended_, end - ended_});
        ended_ = end;
    }

private:
    friend class TimeMerger;

    // Empties the batch's storage, and keeps its memory.
    virtual void clear() = 0;

    std::vector<Piece> pieces_;
    size_t ended_ = 0;
    size_t delivered_ = 0;
};

class TimedText : public TimedBatch {
public:
    // What was added to `text` since the last call belongs to this time.
    void end_piece(uint64_t time) { end_piece_at(time, text.size()); }
    std::string_view operator[](const Piece& piece) const {
        return text.view().substr(piece.start, piece.size);
    }

    LineBuffer text;

private:
    void clear() override { text.clear(); }
};

template <typename Item>
class TimedItems : public TimedBatch {
public:
    void add(uint64_t time, const Item& item) {
        items_.push_back(item);
        end_piece_at(time, items_.size());
    }
    const Item& operator[](const Piece& piece) const { return items_[piece.start]; }

private:
    void clear() override { items_.clear(); }

    std::vector<Item> items_;
};

class TimeMerger {
public:
    using Batch = std::unique_ptr<TimedBatch>;
    using Deliver = std::function<void(const TimedBatch&, const TimedBatch::Piece&)>;
    // A time, and a batch's rank, which orders pieces with the same time.
    using Turn = std::pair<uint64_t, size_t>;

    TimeMerger(std::function<Batch()> make, Deliver deliver)
        : make_(std::move(make)), deliver_(std::move(deliver)) {}

    // Any thread may call this. Batches are used again, since fresh memory is slow to touch.
    Batch empty_batch();

    // Only one thread at a time may call these two. The batch must have been sorted.
    void add(Batch batch, size_t rank);
    void deliver_before(Turn limit);

private:
    struct Waiting {
        Turn next;
        Batch batch;
    };

    void sink_front();
    void recycle(Batch batch);

    const std::function<Batch()> make_;
    const Deliver deliver_;
    std::vector<Waiting> waiting_;
    std::mutex spare_mutex_;
    std::vector<Batch> spare_;
};

}  // namespace perfx
