// SPDX-License-Identifier: GPL-2.0
// The refine stage: a sample's registers and stack become an ordinary call chain or a data address,
// so that the file is small, holds none of the program's data, and any perf reads it. The steps
// themselves are in refine/.
//
// Whichever thread empties a ring cuts each stack's unused room off. The collector's thread hands
// over whole rounds of records, a thread of the refiner's own refines them, and the collector's
// takes them back in the same order. A round waits for the next, which can have the mapping that
// one of its samples needs. Nothing waits for the refiner: if too much is queued no stacks are
// kept, and those samples are marked as not unwound and not examined.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <thread>

#include "recorder/mapped_files.h"
#include "recorder/refine/access_timer.h"

namespace perfx {

class Refiner {
public:
    // The events are as the kernel took them. Unless all have one layout, samples start with an id.
    // With `times_accesses`, the events that can do so get data addresses.
    Refiner(std::vector<RecordedEvent> events, bool times_accesses, size_t most_queued = 256 << 20);
    ~Refiner();

    // Makes an attr what the recording should have.
    void describe(Attr& attr) const;
    // The event that only the refiner's own samples are of, which the recording must list too.
    const std::optional<RecordedEvent>& nearby_stores() const { return nearby_stores_; }

    // For executable memory. `file` is null for a JIT's and for the vdso.
    void notice_mapping(const MmapRecord& map, uint64_t time, const MappedFile* file);
    void notice_shared_mapping(const MmapRecord& map, uint64_t time);
    // For a FORK, COMM or EXIT record.
    void notice_task(const Record& record, uint64_t time);

    // Appends a record that is still in a ring, without the room that its stack does not use.
    // With `is_urgent` a ring is nearly full, and the stack is dropped so that no sample need be.
    // Any thread may call this, and it is safe if the kernel overwrites the record meanwhile.
    void append_trimmed(Bytes record, bool is_urgent, std::string& records) const;

    // Takes the round, with all that was noticed, and leaves `round` empty. Then appends the rounds
    // that are done. If that would mean waiting, it does neither, and `round` goes on growing.
    void exchange(std::string& round, std::string& refined);
    // The same for the last round. It waits until all are done.
    void finish(std::string& round, std::string& refined);

    // The same for the last round of one file, after which the refiner goes on.
    void catch_up(std::string& round, std::string& refined);

    // This is for after finish().
    const ChainMaker& chains() const { return chains_; }

private:
    struct Changes {
        std::vector<LiveCode::Change> of_code, of_shared_memory;
    };
    struct Round {
        std::string records;
        Changes changes;
    };
    // The offsets in a record of its chain's length, and of the user's registers and stack. Without
    // a chain, the first two are the same.
    struct Parts {
        size_t chain, after_chain, registers, stack, after_stack;
    };

    bool is_timed(const Attr& attr) const;
    std::shared_ptr<const FrameTable> table_of(const MappedFile& file, bool is_new);
    std::optional<Parts> decode(const Record& record, Sample& sample) const;
    void take_refined(std::string& refined);
    void run();
    void refine(const std::string& records, std::string& refined);
    void refine_sample(const Record& record, const Parts& parts, std::string& refined);
    void append_nearby_stores(const Record& record, std::string_view rest,
                              std::string& refined) const;

    const std::vector<RecordedEvent> events_;
    std::unordered_map<uint64_t, const RecordedEvent*> by_id_;
    std::optional<RecordedEvent> nearby_stores_;
    const size_t most_queued_;
    const Locator locator_{SymbolSources()};

    // These are the collector's thread's.
    Changes changes_;
    // By the file's device, inode, time of change and build id.
    std::map<std::tuple<dev_t, ino_t, uint64_t, BuildId>, std::weak_ptr<const FrameTable>> tables_;
    // Those whose files are held anyway, and which serve each further process.
    std::vector<std::shared_ptr<const FrameTable>> kept_tables_;
    std::shared_ptr<const FrameTable> vdso_;
    // The drainers read this one too.
    std::atomic<bool> is_behind_ = false;

    // These are the refining thread's.
    LiveCode code_;
    ChainMaker chains_;
    // Null unless accesses are timed.
    const std::unique_ptr<AccessTimer> accesses_;
    Sample sample_;
    bool is_late_ = false;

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
