// SPDX-License-Identifier: GPL-2.0
// From a sample's registers to the memory access that the CPU was waiting for, on x86-64 and arm64.
// The recorder and the reading commands run this same code. model/timed_access.h has the result.
//
// An interrupt is taken once the oldest instruction has retired. So a sample is at the instruction
// after a slow access, and has the registers that the access left. The work has three steps.
//
// The first is to tell which instruction ran last. At a branch target several can have, so each way
// in is replayed on the sampled registers and flags (path.h), which rules most of them out.
//
// The second is that instruction's address. Replaying also gives back a base register that the load
// overwrote, if it was computed just before from others or from the stack. Failing that, the
// address is inferred: a load in a loop, such as `p = p->next`, has just produced its own next
// address, and a pointer in memory can be read again. Otherwise the sample is unresolved, with a
// cause.
//
// The third is to find the stores nearby, which seldom stall and so are seldom sampled. They are
// those of the path, and those ahead for as long as the registers decide each branch.
#pragma once

#include "accesses/code_cache.h"
#include "accesses/path.h"
#include "model/timed_access.h"

namespace perfx {

struct FoundAccess {
    // As PERF_SAMPLE_DATA_SRC has it.
    uint64_t data_source() const;
    bool is_access() const { return reads || writes; }

    // It is the sample's own unless this is an access.
    uint64_t ip = 0;
    uint64_t address = 0;
    TimedAccess details = {};
    bool reads = false;
    bool writes = false;
    bool atomic = false;
};

// Each thread has its own.
class AccessFinder {
public:
    explicit AccessFinder(Architecture architecture)
        : architecture_(architecture), cache_(architecture) {}

    // `region` is the one with the sample's instruction. Without `thread`, only files are read.
    FoundAccess find(const Sample& sample, const CodeRegion& region, LiveThread* thread);
    // After find(): the stores that the thread has just made or is about to, but for the sample's.
    const std::vector<FoundAccess>& nearby_stores() const { return stores_; }
    // A recorder calls this between its rounds.
    void distrust_memory() { cache_.distrust_memory(); }

private:
    // A word of a process that was read, and the time of the first sample that found it so.
    struct SeenWord {
        uint64_t space = 0, address = 0, value = 0, since = 0;
    };

    std::optional<MachineState> state_of(const Sample& sample);
    std::optional<uint64_t> word_in_stack(uint64_t address, unsigned width) const;
    std::optional<uint64_t> live_word(uint64_t address, unsigned width) const;
    bool has_long_been(uint64_t address, uint64_t value);

    std::optional<FoundAccess> in_string_operation(const MachineState& sampled) const;
    Finding choose_path(const MachineState& sampled);
    Finding choose_among_paths(bool has_other_ways);
    bool is_alone_in_a_loop(const Path& path) const;
    bool has_loaded_what_is_there(const Path& path, size_t step) const;
    size_t operand_of(const Step& step) const;
    FoundAccess access_at(size_t step, Finding finding);
    std::optional<uint64_t> next_address(const Step& access, size_t operand);
    std::optional<uint64_t> address_through_memory(size_t step, size_t operand);
    void find_nearby_stores(FoundAccess& found, const Path* path, MachineState state);

    const Architecture architecture_;
    CodeCache cache_;
    std::array<SeenWord, 1024> seen_words_;

    // These are of the sample at hand. The first of the paths is the chosen one.
    const Sample* sample_ = nullptr;
    PlacedCode* code_ = nullptr;
    LiveThread* thread_ = nullptr;
    std::optional<uint64_t> stack_pointer_;
    Surroundings around_ = {};
    std::vector<Path> paths_;
    std::vector<FoundAccess> stores_;
};

}  // namespace perfx
