// SPDX-License-Identifier: GPL-2.0
// The refine stage of `record -g`: a sample's registers and stack become an ordinary call chain, so
// that the file is small, holds none of the program's data, and any perf reads it.
//
// The thread that drains the rings cuts each stack's unused room off, and hands over whole rounds
// of records. A second thread unwinds them, and the first takes them back in the same order. A
// round waits for the next, which can have the mapping that one of its samples needs. The draining
// thread never waits: if too much is queued it keeps no stacks, and those samples are marked as not
// unwound.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "recorder/live_code.h"
#include "recorder/mapped_files.h"

namespace perfx {

class StackRefiner {
public:
    // The attr as the recording should describe it.
    static void describe(Attr& attr);

    // The events are as the kernel took them. Unless all have one layout, samples start with an id.
    explicit StackRefiner(std::vector<RecordedEvent> events, size_t most_queued = 256 << 20);
    ~StackRefiner();

    // For executable memory. `file` is null for a JIT's and for the vdso.
    void notice_mapping(const MmapRecord& map, uint64_t time, const MappedFile* file);
    // For a FORK, COMM or EXIT record.
    void notice_task(const Record& record, uint64_t time);

    // Appends a record that is still in a ring, without the room that its stack does not use.
    // With `is_urgent` a ring is nearly full, and the stack is dropped so that no sample need be.
    void append_trimmed(Bytes record, bool is_urgent, std::string& records);

    // Takes the round, with all that was noticed, and leaves `round` empty. Then appends the rounds
    // that are done. If that would mean waiting, it does neither, and `round` goes on growing.
    void exchange(std::string& round, std::string& refined);
    // The same for the last round. It waits until all are done.
    void finish(std::string& round, std::string& refined);

    // These two are for after finish().
    uint64_t stacks() const { return stacks_; }
    uint64_t unfinished_stacks() const { return unfinished_; }

private:
    struct Round {
        std::string records;
        std::vector<LiveCode::Change> changes;
    };
    // The offsets in a record of its chain's length, and of the user's registers and stack.
    struct Parts {
        size_t chain, after_chain, registers, stack, after_stack;
    };

    std::shared_ptr<const FrameTable> table_of(const MappedFile& file, bool is_new);
    std::optional<Parts> decode(const Record& record, Sample& sample) const;
    void take_refined(std::string& refined);
    void run();
    void refine(const std::string& records, std::string& refined);
    void refine_sample(const Record& record, const Parts& parts, std::string& refined);

    const std::vector<RecordedEvent> events_;
    std::unordered_map<uint64_t, const RecordedEvent*> by_id_;
    const size_t most_queued_;
    const Locator locator_{SymbolSources()};

    // These are the draining thread's.
    std::vector<LiveCode::Change> changes_;
    std::unordered_map<const MappedFile*, std::weak_ptr<const FrameTable>> tables_;
    // Those whose files are held anyway, and which serve each further process.
    std::vector<std::shared_ptr<const FrameTable>> kept_tables_;
    std::shared_ptr<const FrameTable> vdso_;
    Sample trimmed_;
    bool is_behind_ = false;

    // These are the refining thread's.
    LiveCode code_;
    Unwinder unwinder_;
    Sample sample_;
    std::vector<uint64_t> chain_;
    uint64_t stacks_ = 0;
    uint64_t unfinished_ = 0;

    // This guards what follows.
    std::mutex mutex_;
    std::condition_variable has_work_;
    std::deque<Round> queue_;
    size_t queued_bytes_ = 0;
    // Emptied buffers, whose memory need not be faulted in again. The largest is last.
    std::vector<std::string> spares_;
    std::string done_;
    bool is_ending_ = false;
    std::exception_ptr failure_;

    std::thread thread_;
};

}  // namespace perfx
