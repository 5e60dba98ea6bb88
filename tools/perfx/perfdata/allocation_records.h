// SPDX-License-Identifier: GPL-2.0
// The records of `record --allocations`: the objects that were sampled, and the stacks that
// allocated them. They have the obsolete type EVENT_TYPE, which every perf skips.
// perfx-recordings.rst gives their layout.
#pragma once

#include <string>
#include <vector>

#include "perfdata/format.h"

namespace perfx {

inline constexpr std::string_view allocations_magic = "PERFXALC";

inline bool is_of_allocations(const Record& record) {
    return record.type == record_type::event_type &&
           text_of(record.bytes).substr(record_header_size).starts_with(allocations_magic);
}

// On arm64, the top byte of a pointer can be a tag.
constexpr uint64_t without_tag(uint64_t address) {
    return address & UINT64_MAX >> 8;
}

struct AllocatingStack {
    // Stacks are numbered from 1.
    uint32_t number = 0;
    // The addresses are those of this process at this time.
    int pid = 0;
    uint64_t time = 0;
    bool is_whole = false;
    // These are return addresses. The first is in the function that called the allocator.
    std::vector<uint64_t> frames;
};

// What a range of one process's addresses held, from one sample there until another.
struct AllocationSpan {
    // The numbers are in recordings.
    enum class Kind : uint32_t {
        // It is from malloc(), new or their kin.
        heap = 1,
        // It is from mmap(), and objects of the heap may lie inside it.
        mapping = 2,
        // It was one of several objects that all have the same stack.
        of_one_stack = 3,
        // It was one of several objects that have different stacks.
        uncertain = 4,
        untracked = 5,
    };

    bool has_stack() const { return kind <= Kind::of_one_stack; }
    // Only then do `start`, `size` and `identity` mean anything.
    bool is_object() const { return kind <= Kind::mapping; }
    uint64_t offset_of(uint64_t address) const { return without_tag(address) - start; }

    Kind kind = Kind::untracked;
    int pid = 0;
    uint32_t stack = 0;
    uint64_t start = 0;
    // This is the number of bytes that the program asked for.
    uint64_t size = 0;
    // Two objects with the same start differ in this. A forked child's copy has its parent's.
    uint64_t identity = 0;
    // The span covers the addresses from `low` up to `end`. For an object that is all of it, unless
    // a part has been unmapped.
    uint64_t low = 0;
    uint64_t end = 0;
    // Both times are included.
    uint64_t first_time = 0;
    uint64_t last_time = 0;
};

struct AllocationRecords {
    std::vector<AllocatingStack> stacks;
    std::vector<AllocationSpan> spans;
    // The recorder has looked up the samples before this time.
    uint64_t complete_until = 0;
};

std::string make_allocation_records(const AllocationRecords& content);
// Adds one record's content. Throws if it is damaged.
void read_allocation_record(const Record& record, AllocationRecords& content);

}  // namespace perfx
