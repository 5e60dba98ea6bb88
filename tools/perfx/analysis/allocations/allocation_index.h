// SPDX-License-Identifier: GPL-2.0
// Which allocated object a sample was in, for a recording of `record --allocations`.
//
// The recorder has already matched each sample with the object that lived at its address, and has
// stored only those objects. So this index answers for the time of a sample, and for any byte of
// that sample's object. It does not know the objects that no sample touched.
// analysis/query/allocation_cells.h gives the stacks their names.
#pragma once

#include <memory>
#include <unordered_map>

#include "perfdata/allocation_records.h"
#include "perfdata/recording.h"

namespace perfx {

// It does not change, so threads can share it.
class AllocationIndex {
public:
    // Returns null if allocations were not tracked. Damaged records join the recording's losses.
    static std::shared_ptr<const AllocationIndex> of(Recording& recording);

    explicit AllocationIndex(AllocationRecords content);

    // Returns the finest span there, or null if no allocation held the address. Two spans are of
    // one object if both are is_object(), with the same start and identity.
    const AllocationSpan* find(int pid, uint64_t address, uint64_t time) const;

    // Returns null for a stack whose record is missing.
    const AllocatingStack* stack(uint32_t number) const;
    const std::vector<AllocatingStack>& stacks() const { return content_.stacks; }

private:
    // A span of less than 2^level bytes is listed in the one or two cells of that size which it
    // touches.
    struct Entry {
        uint64_t cell;
        uint64_t first_time;
        // This is the greatest last time of the cell's entries up to here.
        uint64_t latest;
        const AllocationSpan* span;
    };
    using Levels = std::vector<std::pair<unsigned, std::vector<Entry>>>;

    AllocationRecords content_;
    std::unordered_map<int, Levels> by_process_;
};

}  // namespace perfx
