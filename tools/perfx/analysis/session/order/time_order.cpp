// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/order/time_order.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "base/parallel.h"
#include "base/stages.h"

namespace perfx {
namespace {

using OwnedBatch = std::unique_ptr<const PackedRows>;

// A slice has about this many marks, which evens out its size.
constexpr size_t marks_in_a_slice = 8;
// A slice searches every batch that it overlaps. So with many of those it grows by this part of
// its usual size for each, and the searches take no larger a share.
constexpr size_t batches_in_a_slice = 120;

struct SliceTask {
    RowPosition from, until;
    std::vector<const PackedRows*> batches;
    // Those that end in it.
    std::vector<OwnedBatch> ended;
    LineBuffer text;
    bool is_formatted = false;
};

// Decides where slices end. That depends only on the chunks, and not on when they are read.
class SliceCutter {
public:
    explicit SliceCutter(const TimeOrderWork& work)
        : slice_size_(work.slice_size), batches_(work.earliest.size()) {
        turns_.reserve(work.earliest.size());
        for (const uint64_t time : work.earliest)
            turns_.push_back({time, turns_.size(), 0});
        std::ranges::sort(turns_);
    }

    // Where each chunk starts, in order.
    const std::vector<RowPosition>& turns() const { return turns_; }
    // How many turns the slices have reached.
    size_t reached() const { return reached_; }
    bool is_finished() const { return reached_ == turns_.size() && marks_.empty(); }

    void add(OwnedBatch batch) {
        OwnedBatch& place = batches_[batch->rank()];
        place = std::move(batch);
    }

    // Nothing if a chunk must be read first, or if there are no more rows.
    std::optional<SliceTask> next() {
        while (!is_finished()) {
            if (reached_ < turns_.size() &&
                (marks_.empty() || turns_[reached_] < marks_.front().position)) {
                if (!batches_[turns_[reached_].rank])
                    return std::nullopt;
                open(batches_[turns_[reached_++].rank]);
                continue;
            }
            pass_mark();
            if (output_size_ >= std::max(slice_size_, open_.size() * size_for_a_batch()))
                break;
        }
        return passed_ != cut_ ? std::optional(cut()) : std::nullopt;
    }

private:
    size_t size_for_a_batch() const { return slice_size_ / batches_in_a_slice; }

    void open(OwnedBatch& batch) {
        if (batch->size() == 0)
            return batch.reset();
        open_.insert(std::ranges::upper_bound(open_, batch->rank(), {}, &PackedRows::rank),
                     batch.get());
        for (const PackedRows::Mark& mark : batch->marks()) {
            marks_.push_back(mark);
            std::ranges::push_heap(marks_, std::greater(), &PackedRows::Mark::position);
        }
    }

    void pass_mark() {
        std::ranges::pop_heap(marks_, std::greater(), &PackedRows::Mark::position);
        passed_ = marks_.back().position;
        output_size_ += marks_.back().output_size;
        marks_.pop_back();
        if (passed_.row == batches_[passed_.rank]->size()) {
            ended_.push_back(std::move(batches_[passed_.rank]));
            // Batches with little output must not pile up.
            output_size_ += 2 * size_for_a_batch();
        }
    }

    SliceTask cut() {
        SliceTask slice = {
            std::exchange(cut_, passed_), passed_, open_, std::exchange(ended_, {}), {}};
        for (const OwnedBatch& batch : slice.ended)
            open_.erase(std::ranges::lower_bound(open_, batch->rank(), {}, &PackedRows::rank));
        output_size_ = 0;
        return slice;
    }

    const size_t slice_size_;
    std::vector<RowPosition> turns_;
    size_t reached_ = 0;
    // By rank, from when each is read until its last mark is passed.
    std::vector<OwnedBatch> batches_;
    // Those that the next slice can overlap, in order of rank, and a heap of their marks.
    std::vector<const PackedRows*> open_;
    std::vector<PackedRows::Mark> marks_;
    // The end of the last slice, and what has been passed since.
    RowPosition cut_, passed_;
    size_t output_size_ = 0;
    std::vector<OwnedBatch> ended_;
};

class TimeMerger {
public:
    TimeMerger(const TimeOrderWork& work, unsigned jobs, const Sink& sink)
        : work_(work), sink_(sink), jobs_(jobs), timer_(jobs > 1), cutter_(work) {}

    // Each thread calls this once.
    void run(unsigned thread) {
        TimedRows rows(work_.row_size);
        TimeSlice slice;
        Lock lock(mutex_);
        try {
            while (!has_failed_ && !(cutter_.is_finished() && slices_.empty())) {
                if (!write(lock) && !format(lock, thread, slice) && !read(lock, thread, rows))
                    may_have_work_.wait(lock);
            }
        } catch (...) {
            if (!lock.owns_lock())
                lock.lock();
            has_failed_ = true;
            may_have_work_.notify_all();
            throw;
        }
        may_have_work_.notify_all();
    }

private:
    using Lock = std::unique_lock<std::mutex>;

    // A thread that has found a task wakes one other, which looks for the next.
    template <typename Task>
    void run_unlocked(Lock& lock, const Task& task) {
        lock.unlock();
        may_have_work_.notify_one();
        const uint64_t begun = timer_.begin_item();
        task();
        timer_.end_item(begun);
        lock.lock();
    }

    // These three return false if no such task is ready.
    bool write(Lock& lock) {
        if (is_writing_ || slices_.empty() || !slices_.front().is_formatted)
            return false;
        is_writing_ = true;
        SliceTask& task = slices_.front();
        run_unlocked(lock, [&] {
            const SerialStep serial;
            sink_(task.text.view());
            task.text.clear_and_trim();
            task.ended.clear();
        });
        spare_texts_.push_back(std::move(task.text));
        slices_.pop_front();
        is_writing_ = false;
        return true;
    }

    bool format(Lock& lock, unsigned thread, TimeSlice& slice) {
        if (slices_.size() > jobs_ + jobs_ / 2)
            return false;
        {
            const SerialStep serial;
            std::optional<SliceTask> next = cutter_.next();
            if (!next)
                return cutter_.is_finished() && slices_.empty();
            slices_.push_back(std::move(*next));
        }
        SliceTask& task = slices_.back();
        LineBuffer text;
        if (!spare_texts_.empty()) {
            text = std::move(spare_texts_.back());
            spare_texts_.pop_back();
        }
        run_unlocked(lock, [&] {
            slice.gather(task.batches, task.from, task.until);
            work_.format(slice, thread, text);
        });
        task.text = std::move(text);
        task.is_formatted = true;
        return true;
    }

    bool read(Lock& lock, unsigned thread, TimedRows& rows) {
        if (begun_ == cutter_.turns().size() || begun_ >= cutter_.reached() + 2 * jobs_)
            return false;
        const RowPosition turn = cutter_.turns()[begun_++];
        OwnedBatch batch;
        run_unlocked(lock, [&] {
            work_.read(turn.rank, thread, rows);
            batch = std::make_unique<PackedRows>(rows, turn.time, turn.rank,
                                                 1 + work_.slice_size / marks_in_a_slice);
        });
        cutter_.add(std::move(batch));
        return true;
    }

    const TimeOrderWork& work_;
    const Sink& sink_;
    const size_t jobs_;
    LoopTimer timer_;

    std::mutex mutex_;
    std::condition_variable may_have_work_;
    SliceCutter cutter_;
    // The turns whose chunks are read, or are being read.
    size_t begun_ = 0;
    // From when each is cut until it is written. Adding one moves no other.
    std::deque<SliceTask> slices_;
    // They are used again, since fresh memory is slow to touch.
    std::vector<LineBuffer> spare_texts_;
    bool is_writing_ = false;
    bool has_failed_ = false;
};

}  // namespace

void merge_by_time(const TimeOrderWork& work, unsigned jobs, const Sink& sink) {
    jobs = static_cast<unsigned>(std::min<size_t>(jobs, work.earliest.size()));
    TimeMerger merger(work, jobs, sink);
    parallel_for(jobs, jobs, [&](size_t, unsigned thread) { merger.run(thread); });
}

}  // namespace perfx
