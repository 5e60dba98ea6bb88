// SPDX-License-Identifier: GPL-2.0
#include "analysis/allocations/allocation_index.h"

#include <bit>
#include <fmt/core.h>

namespace perfx {
namespace {

constexpr AllocationSpan untracked_span;

// A sample's own verdict comes before an object that other samples found there, and an object of
// the heap before the mapping that holds it.
bool is_finer(const AllocationSpan& one, const AllocationSpan& other) {
    const auto order = [](const AllocationSpan& span) {
        using enum AllocationSpan::Kind;
        const bool is_of_a_process = span.kind == untracked && span.low == 0;
        return std::tuple(is_of_a_process, span.kind == mapping, span.end - span.low,
                          span.is_object());
    };
    return order(one) < order(other);
}

}  // namespace

std::shared_ptr<const AllocationIndex> AllocationIndex::of(Recording& recording) {
    AllocationRecords content;
    bool has_any = false;
    for (const KeptRecord& kept : recording.scan.kept) {
        const Record record = recording.record_of(kept);
        if (!is_of_allocations(record))
            continue;
        has_any = true;
        try {
            read_allocation_record(record, content);
        } catch (const Error& error) {
            recording.scan.losses.add(
                Loss::malformed_records, 1,
                fmt::format("the rest of the allocations' record at offset {:#x} was skipped: {}",
                            kept.offset, error.what()));
        }
    }
    return has_any ? std::make_shared<const AllocationIndex>(std::move(content)) : nullptr;
}

AllocationIndex::AllocationIndex(AllocationRecords content) : content_(std::move(content)) {
    std::ranges::stable_sort(content_.stacks, {}, &AllocatingStack::number);
    for (const AllocationSpan& span : content_.spans) {
        // Every second level is left out, so that a search has fewer to try.
        const auto level =
            std::min(static_cast<unsigned>(std::bit_width(span.end - span.low)) | 1U, 63U);
        Levels& levels = by_process_[span.pid];
        auto found = std::ranges::find(levels, level, &Levels::value_type::first);
        if (found == levels.end())
            found = levels.insert(found, {level, {}});
        for (uint64_t cell = span.low >> level; cell <= (span.end - 1) >> level; cell++)
            found->second.push_back({cell, span.first_time, span.last_time, &span});
    }
    for (auto& [pid, levels] : by_process_) {
        for (auto& [level, entries] : levels) {
            std::ranges::sort(entries, {}, [](const Entry& entry) {
                return std::tuple(entry.cell, entry.first_time, entry.span);
            });
            for (size_t i = 1; i < entries.size(); i++) {
                if (entries[i].cell == entries[i - 1].cell)
                    entries[i].latest = std::max(entries[i].latest, entries[i - 1].latest);
            }
        }
    }
}

const AllocationSpan* AllocationIndex::find(int pid, uint64_t address, uint64_t time) const {
    if (address == 0 || address >> 63 != 0)
        return nullptr;
    if (time >= content_.complete_until)
        return &untracked_span;
    const auto process = by_process_.find(pid);
    if (process == by_process_.end())
        return nullptr;

    address = without_tag(address);
    const AllocationSpan* finest = nullptr;
    for (const auto& [level, entries] : process->second) {
        const uint64_t cell = address >> level;
        auto after = std::ranges::upper_bound(
            entries, std::pair(cell, time), {},
            [](const Entry& entry) { return std::pair(entry.cell, entry.first_time); });
        // The recorder ends its spans several times a second, so this does not go far back.
        for (; after != entries.begin() && after[-1].cell == cell && after[-1].latest >= time;
             --after) {
            const AllocationSpan& span = *after[-1].span;
            if (span.last_time >= time && address >= span.low && address < span.end &&
                (finest == nullptr || is_finer(span, *finest)))
                finest = &span;
        }
    }
    return finest;
}

const AllocatingStack* AllocationIndex::stack(uint32_t number) const {
    const auto found =
        std::ranges::lower_bound(content_.stacks, number, {}, &AllocatingStack::number);
    return found != content_.stacks.end() && found->number == number ? &*found : nullptr;
}

}  // namespace perfx
