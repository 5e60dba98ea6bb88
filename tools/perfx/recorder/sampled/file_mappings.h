// SPDX-License-Identifier: GPL-2.0
// Which file each process has where, now and in the recent past.
//
// Only files are listed. Other memory matters only where it replaces a part of one, so a program
// that maps and unmaps memory all the time costs next to nothing here. A fork shares its parent's
// list until either changes it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace perfx {

class FileMappings {
public:
    struct Region {
        uint64_t first = 0;
        uint64_t last = 0;
        // The caller's number for the file, or 0 for other memory.
        size_t file = 0;
        // An address plus this is its offset in the file.
        uint64_t to_offset = 0;
        // For a writable mapping and what continues it: the offset at which the file's part ends.
        uint64_t mapped_end = 0;
        // It is anonymous memory that starts where the file ends, and may be the file's .bss.
        bool continues = false;
        uint64_t since = 0;
        uint64_t until = UINT64_MAX;
    };

    // These come in order of time. Anonymous memory is given with `continues`, and no file.
    void map(int pid, Region region);
    void start_thread(int pid, int tid);
    void fork(int pid, int parent, uint64_t time);
    void exec(int pid, uint64_t time);
    void exit(int pid, int tid, uint64_t time);
    // Nothing earlier than `time` will be asked for any more.
    void forget_before(uint64_t time);
    size_t process_count() const { return processes_.size(); }

    // find() is then about that process at that time. Call it again after any of the above.
    void enter(int pid, uint64_t time);
    // While this is the same, so is what find() has found for an address, within its times.
    std::pair<const void*, uint64_t> version() const { return {entered_, changes_}; }
    // Null if no file is there. With `stale_too`, the program before the last exec counts too.
    const Region* find(uint64_t address, bool stale_too) {
        if (last_found_ != nullptr && address >= last_found_->first &&
            address <= last_found_->last && time_ >= last_found_->since &&
            time_ < last_found_->until)
            return last_found_;
        return search(address, stale_too);
    }

private:
    struct Regions {
        // By their last address. They do not overlap.
        std::map<uint64_t, Region> present;
        // In the order in which that happened.
        std::vector<Region> replaced;

        const Region* at(uint64_t address, uint64_t time) const;
    };
    struct Process {
        // Each holds from a fork or an exec on. They are in order of time.
        std::vector<std::pair<uint64_t, std::shared_ptr<Regions>>> images;
        std::unordered_set<int> threads;
        uint64_t changed = 0;
        bool has_lost_its_leader = false;
    };

    Process& change(int pid, uint64_t time);
    const Region* search(uint64_t address, bool stale_too);

    std::unordered_map<int, Process> processes_;
    // The processes that may have something to forget.
    std::unordered_set<int> changed_;

    uint64_t changes_ = 0;

    // What was entered holds for this process, from one time until another.
    int pid_ = 0;
    uint64_t from_ = UINT64_MAX, until_ = 0;
    uint64_t time_ = 0;
    const Regions *entered_ = nullptr, *stale_ = nullptr;
    const Region* last_found_ = nullptr;
};

}  // namespace perfx
