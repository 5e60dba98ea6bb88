// SPDX-License-Identifier: GPL-2.0
#include "perfdata/allocation_records.h"

#include "perfdata/record_maker.h"

namespace perfx {
namespace {

enum class AllocationEntry : uint32_t { stack = 1, span = 2, progress = 3 };

constexpr uint32_t whole_stack_flag = 1;
// perf 7.3 warns of a shorter record of this type.
constexpr size_t shortest_body = 72;

void put_entry(const AllocatingStack& stack, ByteWriter& out) {
    out.u32(stack.number).put(stack.pid).u64(stack.time);
    out.u32(stack.is_whole ? whole_stack_flag : 0).u32(stack.frames.size());
    for (const uint64_t frame : stack.frames)
        out.u64(frame);
}

void put_entry(const AllocationSpan& span, ByteWriter& out) {
    out.put(span.kind).put(span.pid).u32(span.stack);
    out.u64(span.first_time).u64(span.last_time).u64(span.low).u64(span.end);
    if (span.is_object())
        out.u64(span.identity);
    if (span.kind == AllocationSpan::Kind::mapping)
        out.u64(span.start).u64(span.size);
}

void put_entry(uint64_t time, ByteWriter& out) {
    out.u64(time);
}

template <typename Entry>
void append_entries(AllocationEntry kind, std::span<const Entry> all, std::string& records) {
    for (size_t next = 0; next < all.size();) {
        ByteWriter entries, body;
        const size_t first = next;
        while (next < all.size() && entries.size() < max_record_size / 2)
            put_entry(all[next++], entries);
        body.raw(allocations_magic).put(kind).u32(next - first).raw(entries.bytes());
        body.raw(std::string(
            body.size() < shortest_body ? shortest_body - body.size() : -body.size() % 8, '\0'));
        records += make_record(record_type::event_type, 0, body.bytes());
    }
}

AllocatingStack read_allocating_stack(ByteReader& in) {
    AllocatingStack stack = {in.read<uint32_t>(),
                             in.read<int32_t>(),
                             in.read<uint64_t>(),
                             (in.read<uint32_t>() & whole_stack_flag) != 0,
                             {}};
    for (auto left = in.read<uint32_t>(); left > 0; left--)
        stack.frames.push_back(in.read<uint64_t>());
    return stack;
}

AllocationSpan read_allocation_span(ByteReader& in) {
    using Kind = AllocationSpan::Kind;
    AllocationSpan span = {Kind{in.read<uint32_t>()}, in.read<int32_t>(), in.read<uint32_t>()};
    if (span.kind < Kind::heap || span.kind > Kind::untracked)
        throw Error("a span is of an unknown kind");
    span.first_time = in.read<uint64_t>();
    span.last_time = in.read<uint64_t>();
    span.start = span.low = in.read<uint64_t>();
    span.end = in.read<uint64_t>();
    span.size = span.end - span.low;
    if (span.is_object())
        span.identity = in.read<uint64_t>();
    if (span.kind == Kind::mapping) {
        span.start = in.read<uint64_t>();
        span.size = in.read<uint64_t>();
    }
    if (span.end <= span.low || span.low < span.start || span.last_time < span.first_time)
        throw Error("a span ends before it starts");
    return span;
}

}  // namespace

std::string make_allocation_records(const AllocationRecords& content) {
    std::string records;
    append_entries(AllocationEntry::stack, std::span(content.stacks), records);
    append_entries(AllocationEntry::span, std::span(content.spans), records);
    append_entries(AllocationEntry::progress, std::span(&content.complete_until, 1), records);
    return records;
}

void read_allocation_record(const Record& record, AllocationRecords& content) {
    ByteReader in = record.body();
    in.take(allocations_magic.size());
    const AllocationEntry kind{in.read<uint32_t>()};
    for (auto left = in.read<uint32_t>(); left > 0; left--) {
        if (kind == AllocationEntry::stack)
            content.stacks.push_back(read_allocating_stack(in));
        else if (kind == AllocationEntry::span)
            content.spans.push_back(read_allocation_span(in));
        else if (kind == AllocationEntry::progress)
            content.complete_until = std::max(content.complete_until, in.read<uint64_t>());
        else
            throw Error("its entries are of an unknown kind");
    }
}

}  // namespace perfx
