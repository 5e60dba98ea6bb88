// SPDX-License-Identifier: GPL-2.0
// Pass 2: the one driver that reads a recording's chunks, and hands their samples to consumers.
//
// A consumer is a class of workers, one for each thread. Each worker keeps its own sums, so the
// loop shares nothing but the immutable history, and the consumer merges its workers afterwards.
// Threads take chunks as they come, so no result may depend on which worker saw which sample.
//
// Consumers are added first, and the chunks are read when any of them is asked for its result. A
// page with five views thus decodes each sample once. A consumer that is alone is inlined into the
// decoding loop, and into the quickest one if its worker has the member `is_hot`. Several are each
// called through a virtual function.
//
// A consumer that needs order takes a pass to itself: see Pass::write_in_time_order().
#pragma once

#include "analysis/session/sample_reader.h"
#include "base/sink.h"

namespace perfx {

class LineBuffer;
class TimedRows;
class TimeSlice;

// A result that needs a pass. Calling it, which may be done once, runs the pass if that has not
// happened yet. The pass must outlive it.
template <typename Result>
using Pending = std::function<Result()>;

template <typename Worker>
using Workers = std::vector<std::unique_ptr<Worker>>;
// The first worker is made at once, so that a bad selection is refused even with no samples. The
// others are made by their own threads.
template <typename Worker>
using MakeWorker = std::function<std::unique_ptr<Worker>()>;

// How a worker gets an SPE record, which can be a sample of several events. Every worker gets each
// recorded sample through take(sample).
enum class Feed {
    // take(sample), once for each of those events.
    samples,
    // take(sample), once if the record is of a load or a store.
    accesses,
    // take_traced(sample, events), once, with the set of SpeSamples::for_each().
    event_sets,
};

class Pass {
public:
    // `activity` names the pass in the line of progress, which is not shown if it is empty.
    explicit Pass(const Session& session, std::string_view activity = "counting")
        : session_(session), activity_(activity), readers_(session.options().read.jobs) {}

    const Session& session() const { return session_; }
    // The consumers of add() then see only the chunks for whose indexes `is_read` holds.
    void limit_to(std::function<bool(size_t)> is_read) { is_read_ = std::move(is_read); }

    // For a consumer that will name every sample's code, and `most_frames` of its callers. Threads
    // that all need one binary wait for the one that reads it, and then for the next. So this looks
    // at a few samples first, and reads their binaries side by side.
    void load_likely_symbols(size_t most_frames) const;

    // Adds a consumer, whose Worker::feed says how it takes samples. Without `with_accesses`, it
    // needs no data addresses, sources or latencies. The result has at least one worker.
    template <typename Worker>
    Pending<Workers<Worker>> add(MakeWorker<Worker> make, bool with_accesses = true) {
        const auto consumer =
            std::make_shared<ConsumerOf<Worker>>(std::move(make), readers_.size());
        consumers_.push_back(consumer);
        with_accesses_ |= with_accesses;
        return [this, consumer] {
            run();
            std::erase(consumer->workers, nullptr);
            return std::move(consumer->workers);
        };
    }

    // Gives `sink` the workers' output in order of time, and returns them. A worker turns chunks
    // into rows of the type Worker::Row by read(chunk, reader, rows), and slices of all workers'
    // rows into output by write(slice, out). See order/time_order.h, and held_sample.h for samples.
    template <typename Worker>
    Workers<Worker> write_in_time_order(const MakeWorker<Worker>& make, std::string_view heading,
                                        const Sink& sink) {
        Workers<Worker> workers(readers_.size());
        workers[0] = make();
        const auto worker_of = [&](unsigned thread) -> Worker& {
            return *(workers[thread] ? workers[thread] : workers[thread] = make());
        };
        if (!heading.empty())
            sink(heading);
        merge_chunks(
            sizeof(typename Worker::Row),
            [&](const Chunk& chunk, unsigned thread, TimedRows& rows) {
                worker_of(thread).read(chunk, reader_of(thread), rows);
            },
            [&](const TimeSlice& slice, unsigned thread, LineBuffer& out) {
                worker_of(thread).write(slice, out);
            },
            sink);
        std::erase(workers, nullptr);
        return workers;
    }

    // The losses of both passes, once this one has run.
    Losses losses() const;

private:
    class Consumer {
    public:
        virtual ~Consumer() = default;

        // Makes the thread's worker if it has none.
        virtual void start(unsigned thread) = 0;
        // A consumer that is alone reads whole chunks. One among others takes single samples.
        virtual void read_recorded(const Chunk& chunk, SampleReader& reader, unsigned thread) = 0;
        virtual void read_traced(const Chunk& chunk, SampleReader& reader, unsigned thread) = 0;
        virtual void take_recorded(const Sample& sample, unsigned thread) = 0;
        virtual void take_traced(Sample& sample, unsigned events, const SampleReader& reader,
                                 unsigned thread) = 0;
    };

    template <typename Worker>
    struct ConsumerOf final : Consumer {
        ConsumerOf(MakeWorker<Worker> make_worker, size_t threads)
            : make(std::move(make_worker)), workers(threads) {
            workers[0] = make();
        }

        void start(unsigned thread) override {
            if (!workers[thread])
                workers[thread] = make();
        }
        [[gnu::flatten]] void read_recorded(const Chunk& chunk, SampleReader& reader,
                                            unsigned thread) override {
            Worker& worker = *workers[thread];
            const auto take = [&](const Sample& sample) { worker.take(sample); };
            if constexpr (requires { Worker::is_hot; })
                reader.records().for_each_sample_quickly(chunk, take);
            else
                reader.records().for_each_sample(chunk, take);
        }
        [[gnu::flatten]] void read_traced(const Chunk& chunk, SampleReader& reader,
                                          unsigned thread) override {
            Worker& worker = *workers[thread];
            reader.for_each_traced(chunk, [&](Sample& sample, unsigned events) {
                feed(worker, sample, events, reader);
            });
        }
        void take_recorded(const Sample& sample, unsigned thread) override {
            workers[thread]->take(sample);
        }
        void take_traced(Sample& sample, unsigned events, const SampleReader& reader,
                         unsigned thread) override {
            feed(*workers[thread], sample, events, reader);
        }

        static void feed(Worker& worker, Sample& sample, unsigned events,
                         const SampleReader& reader) {
            if constexpr (Worker::feed == Feed::event_sets)
                worker.take_traced(sample, events);
            else if constexpr (Worker::feed == Feed::samples)
                SampleReader::for_each_event(sample, events,
                                             [&](const Sample& one) { worker.take(one); });
            else if (reader.is_access(events))
                worker.take(sample);
        }

        const MakeWorker<Worker> make;
        Workers<Worker> workers;
    };

    void run();
    void read(const Chunk& chunk, unsigned thread);
    void merge_chunks(
        size_t row_size, const std::function<void(const Chunk&, unsigned thread, TimedRows&)>& fill,
        const std::function<void(const TimeSlice&, unsigned thread, LineBuffer&)>& format,
        const Sink& sink);
    SampleReader& reader_of(unsigned thread);
    Progress progress() const;

    const Session& session_;
    const std::string_view activity_;
    // Those that have yet to be fed.
    std::vector<std::shared_ptr<Consumer>> consumers_;
    bool with_accesses_ = false;
    std::function<bool(size_t)> is_read_;
    // By thread.
    std::vector<std::unique_ptr<SampleReader>> readers_;
};

}  // namespace perfx
