// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/time_order.h"

#include "base/parallel.h"

namespace perfx {

class TimeMerger {
public:
    using Text = std::unique_ptr<TimedText>;
    // A time, and a chunk's rank.
    using Turn = std::pair<uint64_t, size_t>;

    explicit TimeMerger(const Sink& sink) : sink_(sink) {}

    // From any thread. Used buffers are used again, since fresh memory is slow to touch.
    Text blank_text(size_t rank) {
        const std::lock_guard lock(spare_mutex_);
        if (spare_.empty())
            spare_.push_back(std::make_unique<TimedText>());
        Text text = std::move(spare_.back());
        spare_.pop_back();
        text->rank_ = rank;
        return text;
    }

    static void sort(TimedText& text) {
        if (!std::ranges::is_sorted(text.pieces_, {}, &TimedText::Piece::time))
            std::ranges::stable_sort(text.pieces_, {}, &TimedText::Piece::time);
    }

    void add(Text text) {
        if (text->pieces_.empty())
            return recycle(std::move(text));
        waiting_.push_back({{text->pieces_[0].time, text->rank_}, std::move(text)});
        std::ranges::push_heap(waiting_, std::greater(), &Waiting::next);
    }

    void write_before(Turn limit) {
        while (!waiting_.empty() && waiting_.front().next < limit) {
            TimedText& text = *waiting_.front().text;
            const TimedText::Piece& piece = text.pieces_[text.written_++];
            out_ << text.text.view().substr(piece.start, piece.size);
            if (out_.size() >= size_t{1} << 17)
                flush();
            if (text.written_ < text.pieces_.size()) {
                waiting_.front().next.first = text.pieces_[text.written_].time;
                sink_front();
                continue;
            }
            std::ranges::pop_heap(waiting_, std::greater(), &Waiting::next);
            recycle(std::move(waiting_.back().text));
            waiting_.pop_back();
        }
    }

    void flush() {
        sink_(out_.view());
        out_.clear();
    }

private:
    struct Waiting {
        Turn next;
        Text text;
    };

    // Half the work of popping the front and pushing it again.
    void sink_front() {
        for (size_t at = 0, child = 1; child < waiting_.size(); at = child, child = 2 * at + 1) {
            if (child + 1 < waiting_.size() && waiting_[child + 1].next < waiting_[child].next)
                child++;
            if (waiting_[at].next < waiting_[child].next)
                return;
            std::swap(waiting_[at], waiting_[child]);
        }
    }

    void recycle(Text text) {
        text->text.clear();
        text->pieces_.clear();
        text->ended_ = text->written_ = 0;
        const std::lock_guard lock(spare_mutex_);
        spare_.push_back(std::move(text));
    }

    const Sink& sink_;
    std::vector<Waiting> waiting_;
    LineBuffer out_;
    std::mutex spare_mutex_;
    std::vector<Text> spare_;
};

void write_in_time_order(const Recording& recording, const ReadOptions& options,
                         const ChunkFormatter& format, const Sink& sink) {
    const std::vector<Chunk>& chunks = recording.scan.chunks;
    std::vector<TimeMerger::Turn> turns;
    turns.reserve(chunks.size() + 1);
    for (const Chunk& chunk : chunks)
        turns.emplace_back(chunk.earliest, turns.size());
    std::ranges::sort(turns);
    turns.emplace_back(UINT64_MAX, SIZE_MAX);

    Progress progress(options.show_progress, "writing", recording.chunk_bytes());
    TimeMerger merger(sink);
    std::vector<TimeMerger::Text> texts(chunks.size());
    parallel_in_order(
        chunks.size(), options.jobs,
        [&](size_t i, unsigned worker) {
            const Chunk& chunk = chunks[turns[i].second];
            texts[i] = merger.blank_text(turns[i].second);
            format(chunk, worker, *texts[i]);
            TimeMerger::sort(*texts[i]);
            progress.advance(chunk.size);
        },
        [&](size_t i) {
            merger.add(std::move(texts[i]));
            merger.write_before(turns[i + 1]);
        });
    merger.flush();
}

}  // namespace perfx
