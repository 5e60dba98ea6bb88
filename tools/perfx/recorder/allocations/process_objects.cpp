// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/process_objects.h"

namespace perfx {
namespace {

using SpanKind = AllocationSpan::Kind;

AllocationSpan span_of_object(const LiveObject& object) {
    const uint64_t size = object.value.size();
    return {.kind = SpanKind::heap,
            .stack = object.value.stack(),
            .start = object.start,
            .size = size,
            .identity = object.born,
            .low = object.start,
            .end = object.start + size};
}

AllocationSpan span_of_piece(const LiveMappings::Piece& piece) {
    return {.kind = SpanKind::mapping,
            .stack = piece.stack,
            .start = piece.start,
            .size = piece.size,
            .identity = piece.born,
            .low = piece.low,
            .end = piece.end};
}

AllocationSpan span_of_byte(SpanKind kind, uint64_t address, uint32_t stack = 0) {
    return {.kind = kind, .stack = stack, .low = address, .end = address + 1};
}

}  // namespace

void ProcessObjects::advance(uint64_t ticks) {
    queue_.clear();
    for (uint32_t i = 0; i < logs_.size(); i++) {
        if (!logs_[i]->empty() && logs_[i]->front().until < ticks)
            queue_.emplace_back(logs_[i]->front().until, i);
    }
    std::ranges::make_heap(queue_, std::greater());
    while (!queue_.empty()) {
        std::ranges::pop_heap(queue_, std::greater());
        const uint32_t index = queue_.back().second;
        queue_.pop_back();
        ThreadLog& log = *logs_[index];
        const uint64_t last = queue_.empty() ? ticks - 1 : queue_.front().first;
        for (; !log.empty() && log.front().until <= last; log.pop()) {
            apply(log.front(), index, log.end_of_front_batch());
        }
        if (!log.empty() && log.front().until < ticks) {
            queue_.emplace_back(log.front().until, index);
            std::ranges::push_heap(queue_, std::greater());
        }
    }
    applied_until_ = std::max(applied_until_, ticks);
    heap_.trim();
}

void ProcessObjects::apply(const LogWindow& window, uint32_t log, const LogEvent* end_of_batch) {
    constexpr ptrdiff_t ahead = 16;
    const EventPlace place = {window.from, window.until, log};
    uint64_t overlaps_end = 0;
    const bool prefetches = heap_.is_large();
    for (const LogEvent& event : window.events) {
        if (prefetches && end_of_batch - &event > 2 * ahead) {
            heap_.prefetch_slot((&event)[2 * ahead].address());
            heap_.prefetch_object((&event)[ahead].address());
        }
        if (event.kind() == LogEvent::temporary && !heap_.has_object_at(event.address()))
            continue;
        if (event.allocates())
            heap_.allocate(event.address(), event.value, place);
        if (event.releases()) {
            if (heap_.release(event.address(), place) || logs_.size() == 1) [[likely]]
                continue;
            overlaps_end = overlaps_end != 0 ? overlaps_end : end_of_overlaps(place);
            heap_.doubt(event.address(), overlaps_end);
        } else if (event.kind() == ALLOC_MAP) {
            mappings_.map(event.address(), (&event)[1].value.word, event.value.stack(),
                          place.until);
        } else if (event.kind() == ALLOC_UNMAP) {
            mappings_.unmap(event.address(), (&event)[1].value.word, place.from);
        }
    }
}

uint64_t ProcessObjects::end_of_overlaps(const EventPlace& place) const {
    uint64_t until = place.until;
    for (uint32_t i = 0; i < logs_.size(); i++) {
        if (i != place.log)
            logs_[i]->for_each_window(place.until, [&](const LogWindow& window) {
                until = std::max(until, window.until);
            });
    }
    return until;
}

// The child gets no object that another thread may just have released or allocated.
std::unique_ptr<ProcessObjects> ProcessObjects::fork() {
    auto child = std::make_unique<ProcessObjects>();
    child->heap_ = heap_.fork();
    child->mappings_ = mappings_;
    child->applied_until_ = applied_until_;
    look_ahead(UINT64_MAX, applied_until_);
    for (const uint64_t address : released_)
        child->heap_.release(address, {UINT64_MAX, UINT64_MAX, 0});
    return child;
}

// Lists what the open windows may have allocated at an address, and released up to it.
void ProcessObjects::look_ahead(uint64_t address, uint64_t until) {
    candidates_.clear();
    released_.clear();
    for (const ThreadLog* log : logs_) {
        log->for_each_window(until, [&](const LogWindow& window) {
            for (const LogEvent& event : window.events) {
                if (event.allocates() && address - event.address() < event.value.size())
                    candidates_.push_back({event.address(), event.value, window.until, 0});
                if (event.releases() && event.address() <= address)
                    released_.push_back(event.address());
            }
        });
    }
}

// The tables are already past the sample. An object that is older than it was there all the same.
std::optional<AllocationSpan> ProcessObjects::find_settled(uint64_t address, uint64_t ticks) const {
    const LiveObject* object = heap_.last_up_to(address, address);
    const LiveMappings::Piece* piece = mappings_.at(address);
    if (object != nullptr && object->covers(address)) {
        if (object->born <= ticks && !object->may_be_released)
            return span_of_object(*object);
    } else if (piece != nullptr && piece->born <= ticks) {
        return span_of_piece(*piece);
    }
    return span_of_byte(SpanKind::untracked, address);
}

std::optional<AllocationSpan> ProcessObjects::find(uint64_t address, uint64_t from,
                                                   uint64_t until) {
    if (from < applied_until_)
        return find_settled(address, from);
    advance(from);
    look_ahead(address, until);
    // An object that may have been released can hide an earlier one that has taken its place.
    for (const LiveObject* object = heap_.last_up_to(address, address); object != nullptr;
         object = heap_.last_up_to(object->start - 1, address)) {
        if (object->covers(address))
            candidates_.push_back(*object);
        if (object->start != 0 && (object->may_be_released ||
                                   std::ranges::find(released_, object->start) != released_.end()))
            continue;
        if (object->covers(address))
            return span_of_object(*object);
        break;
    }
    if (candidates_.empty()) {
        const LiveMappings::Piece* piece = mappings_.at(address);
        return piece != nullptr ? std::optional(span_of_piece(*piece)) : std::nullopt;
    }

    const LiveObject& chosen = candidates_.back();
    bool has_one_extent = true;
    for (const LiveObject& other : candidates_) {
        if (other.is_doubtful || other.value.stack() != chosen.value.stack())
            return span_of_byte(SpanKind::uncertain, address);
        has_one_extent &= other.start == chosen.start && other.value.word == chosen.value.word;
    }
    return has_one_extent ? span_of_object(chosen)
                          : span_of_byte(SpanKind::of_one_stack, address, chosen.value.stack());
}

void ProcessObjects::mark_stacks(std::vector<bool>& is_used) const {
    heap_.mark_stacks(is_used);
    mappings_.mark_stacks(is_used);
}

}  // namespace perfx
