// SPDX-License-Identifier: GPL-2.0
// The code of the running processes, for refining their samples while they are recorded.
//
// It is the recorder's small counterpart of History. The CPUs' rings are read one after another, so
// a sample can be unwound after changes that came later than it did. Whatever a change replaces is
// therefore kept for a second or two.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "unwind/unwinder.h"

namespace perfx {

class LiveCode final : public CodeMap {
public:
    struct Change {
        enum class Kind { mapping, fork, exec, exit };

        Kind kind;
        uint64_t time;
        int pid;
        int parent = 0;
        // These two are of a mapping. `table` owns what `region` points to.
        CodeRegion region = {};
        std::shared_ptr<const FrameTable> table = {};
    };

    void apply(const Change& change);
    // Call it between samples, now and then.
    void forget_the_past();

    // code_at() is then about that process at that time.
    void enter(int pid, uint64_t time);
    CodeRegion code_at(uint64_t address) override;
    // The time of the fork or exec that began what was entered, and whether another has followed.
    uint64_t birth() const { return birth_; }
    bool is_superseded() const { return is_superseded_; }

private:
    struct Code {
        CodeRegion region;
        std::shared_ptr<const FrameTable> table;
        uint64_t since;
        uint64_t until = UINT64_MAX;
    };
    // A process from a fork or an exec on.
    struct Image {
        // By their last address. They do not overlap.
        std::map<uint64_t, Code> present;
        std::vector<Code> replaced;
    };
    // By the time from which each holds.
    using Images = std::map<uint64_t, Image>;

    Image* image_at(int pid, uint64_t time);
    static void add(Image& image, Code code);

    std::unordered_map<int, Images> processes_;
    // The processes that may have something to forget, each with the time of its latest change.
    std::unordered_map<int, uint64_t> changed_;
    // Those whose first thread has exited, and those that were seen to be gone, with the time.
    std::unordered_set<int> leaderless_;
    std::unordered_map<int, uint64_t> gone_;
    uint64_t latest_ = 0;
    uint64_t forgotten_ = 0;
    uint64_t swept_ = 0;

    const Image* entered_ = nullptr;
    uint64_t time_ = 0;
    uint64_t birth_ = 0;
    bool is_superseded_ = false;
};

}  // namespace perfx
