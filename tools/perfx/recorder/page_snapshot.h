// SPDX-License-Identifier: GPL-2.0
// The physical pages behind shared mappings. Faults miss most of them, and /proc/PID/pagemap is
// gone with its process, so a thread reads it again and again while the processes live.
#pragma once

#include <condition_variable>
#include <set>
#include <thread>

#include "base/file.h"
#include "perfdata/extras.h"
#include "perfdata/records.h"

namespace perfx {

class PageSnapshot {
public:
    // The bounds, in pages of address space: the start of each mapping, and all of them together.
    static constexpr uint64_t most_of_a_mapping = 1 << 18;
    static constexpr uint64_t most_in_all = 1 << 22;

    // The process may have a shared mapping. It is watched for as long as it has any.
    void watch(int pid);

    // Reads each watched process once, and then goes on doing so in the background.
    void start(Extras& so_far);
    // Reads them a last time.
    void finish(Extras& extras);

private:
    struct Mapping {
        SharedMapping known;
        // For each page, its frame's number, or 0 if it was never present.
        std::vector<uint64_t> frames;
        // When it was first seen or last gained a page, and when it was last read.
        std::chrono::steady_clock::time_point changed, read;
    };
    // The process, the start, the offset, the device and the inode.
    using Key = std::tuple<int, uint64_t, uint64_t, uint32_t, uint32_t, uint64_t>;

    void run(const std::stop_token& stop);
    // True if a page was new.
    bool read_all();
    bool read_process(int pid);
    bool read_mapping(const Fd& pagemap, const MmapRecord& map, const std::string& command);
    // Mappings that were read since `last_round` have nothing more to come.
    void copy_to(Extras& extras, std::chrono::steady_clock::time_point last_round) const;

    std::mutex mutex_;
    std::condition_variable_any news_;
    std::set<int> newcomers_;

    // These belong to the thread while it runs.
    std::set<int> watched_;
    std::map<Key, Mapping> mappings_;
    std::vector<uint64_t> entries_;
    uint64_t room_ = most_in_all;
    std::jthread thread_;
};

}  // namespace perfx
