// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/time_order.h"

namespace perfx {

void TimedBatch::sort() {
    if (!std::ranges::is_sorted(pieces_, {}, &Piece::time))
        std::ranges::stable_sort(pieces_, {}, &Piece::time);
}

TimeMerger::Batch TimeMerger::empty_batch() {
    const std::lock_guard lock(spare_mutex_);
    if (spare_.empty())
        return make_();
    Batch batch = std::move(spare_.back());
    spare_.pop_back();
    return batch;
}

void TimeMerger::add(Batch batch, size_t rank) {
    if (batch->pieces_.empty())
        return recycle(std::move(batch));
    waiting_.push_back({{batch->pieces_[0].time, rank}, std::move(batch)});
    std::ranges::push_heap(waiting_, std::greater(), &Waiting::next);
}

void TimeMerger::deliver_before(Turn limit) {
    while (!waiting_.empty() && waiting_.front().next < limit) {
        TimedBatch& batch = *waiting_.front().batch;
        deliver_(batch, batch.pieces_[batch.delivered_++]);
        if (batch.delivered_ < batch.pieces_.size()) {
            waiting_.front().next.first = batch.pieces_[batch.delivered_].time;
            sink_front();
            continue;
        }
        std::ranges::pop_heap(waiting_, std::greater(), &Waiting::next);
        recycle(std::move(waiting_.back().batch));
        waiting_.pop_back();
    }
}

// Restores the heap after its front has grown, in half the work of a pop and a push.
void TimeMerger::sink_front() {
    for (size_t at = 0, child = 1; child < waiting_.size(); at = child, child = 2 * at + 1) {
        if (child + 1 < waiting_.size() && waiting_[child + 1].next < waiting_[child].next)
            child++;
        if (waiting_[at].next < waiting_[child].next)
            return;
        std::swap(waiting_[at], waiting_[child]);
    }
}

void TimeMerger::recycle(Batch batch) {
    batch->clear();
    batch->pieces_.clear();
    batch->ended_ = batch->delivered_ = 0;
    const std::lock_guard lock(spare_mutex_);
    spare_.push_back(std::move(batch));
}

}  // namespace perfx
