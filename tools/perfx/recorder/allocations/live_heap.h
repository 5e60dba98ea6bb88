// SPDX-License-Identifier: GPL-2.0
// The objects that live in one process's heap, by their addresses.
//
// The table follows the pages of the heap, so an event finds its place with the locality that the
// program itself has. A fork copies nothing until one side changes a page.
//
// The threads' windows overlap, so their events come only roughly in order. An event removes an
// object only if it is certainly the later: it is from the same log, or its window starts after the
// object's. Otherwise the object stays, and is marked.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <utility>

#include "recorder/allocations/stack_table.h"

namespace perfx {

// When an event happened, in ticks, and in which thread's log.
struct EventPlace {
    uint64_t from;
    uint64_t until;
    uint32_t log;
};

struct LiveObject {
    bool is_before(const EventPlace& place) const { return log == place.log || born < place.from; }
    bool covers(uint64_t address) const { return address - start < value.size(); }

    uint64_t start;
    SizeAndStack value;
    // This is the end of its allocation's window, or later if it may be released.
    uint64_t born;
    uint32_t log;
    // A release of its address may have been its own.
    bool may_be_released = false;
    // It stands for several objects, of which any may be the last. Its size is the largest one's.
    bool is_doubtful = false;
};

class LiveHeap {
public:
    // Returns the heap of a child that is forked now.
    LiveHeap fork();

    [[gnu::always_inline]] void allocate(uint64_t start, SizeAndStack value,
                                         const EventPlace& place) {
        Page& page = own_page(start);
        uint16_t& slot = page.slots[slot_of(start)];
        largest_ = std::max(largest_, value.size());
        if (slot != 0) [[unlikely]]
            return replace(page.objects[slot - 1], value, place);
        if (page.vacant == 0) [[unlikely]]
            grow(page);
        slot = static_cast<uint16_t>(page.vacant);
        LiveObject& object = page.objects[slot - 1];
        page.vacant = object.log;
        page.count++;
        object.start = start;
        object.value = value;
        object.born = place.until;
        object.log = place.log;
        object.may_be_released = object.is_doubtful = false;
    }

    // Returns false if the object that it ends may be yet to come from another log. Then call
    // doubt().
    [[gnu::always_inline]] bool release(uint64_t start, const EventPlace& place) {
        Page& page = own_page(start);
        uint16_t& slot = page.slots[slot_of(start)];
        if (slot == 0) [[unlikely]]
            return false;
        LiveObject& object = page.objects[slot - 1];
        if (!object.is_before(place)) [[unlikely]]
            return false;
        object.start = vacant_start;
        object.log = std::exchange(page.vacant, slot);
        page.count--;
        slot = 0;
        return !object.may_be_released;
    }

    [[gnu::always_inline]] bool has_object_at(uint64_t start) {
        return own_page(start).slots[slot_of(start)] != 0;
    }

    // Marks the object there, and those that come from windows which start by then.
    void doubt(uint64_t start, uint64_t until);

    // In a large heap each event misses the cache twice. These fetch the slot, and then the object.
    // Unless they are inlined early, GCC finds that they have no effect, and drops their calls.
    bool is_large() const { return pages_ > 128; }
    [[gnu::always_inline]] void prefetch_slot(uint64_t start) const {
        if (const Page* page = cache_.data()[start >> page_bits & cache_mask_].page) {
            __builtin_prefetch(page);
            __builtin_prefetch(&page->slots[slot_of(start)]);
        }
    }
    [[gnu::always_inline]] void prefetch_object(uint64_t start) const {
        if (const Page* page = cache_.data()[start >> page_bits & cache_mask_].page) {
            const uint32_t slot = page->slots[slot_of(start)],
                           number = slot != 0 ? slot : page->vacant;
            __builtin_prefetch(page->objects.data() + std::max(number, 1U) - 1);
        }
    }

    // Returns the last object that starts at or before `start`. It may return null for one that is
    // too far away to reach `address`.
    const LiveObject* last_up_to(uint64_t start, uint64_t address) const;

    // Frees the memory of empty pages, if there may be many.
    void trim();
    void mark_stacks(std::vector<bool>& is_used) const;

private:
    static constexpr unsigned page_bits = 12, region_bits = 21;

    static constexpr uint32_t several_logs = UINT32_MAX;
    static constexpr uint64_t vacant_start = UINT64_MAX;

    struct Page {
        std::vector<LiveObject> objects;
        // The index plus one of a vacant object, whose `log` leads to the next.
        uint32_t vacant = 0;
        uint32_t count = 0;
        // For every 8 bytes, the index plus one of the object that starts there.
        std::array<uint16_t, 512> slots{};
    };
    using Region = std::array<std::shared_ptr<Page>, 1 << (region_bits - page_bits)>;
    struct CacheEntry {
        uint64_t number = UINT64_MAX;
        Page* page = nullptr;
    };

    static size_t slot_of(uint64_t address) { return address / 8 % 512; }
    [[gnu::always_inline]] Page& own_page(uint64_t address) {
        const CacheEntry& cached = cache_.data()[address >> page_bits & cache_mask_];
        return cached.number == address >> page_bits ? *cached.page : find_own_page(address);
    }
    Page& find_own_page(uint64_t address);
    void reset_cache(size_t size);
    static void grow(Page& page);
    static void replace(LiveObject& object, SizeAndStack value, const EventPlace& place);

    std::map<uint64_t, std::shared_ptr<Region>> regions_;
    // It has only pages that no other process shares.
    std::vector<CacheEntry> cache_ = std::vector<CacheEntry>(1);
    uint64_t cache_mask_ = 0;
    size_t cache_misses_ = 0;
    uint64_t largest_ = 0;
    size_t pages_ = 0;
    size_t pages_after_trim_ = 0;
};

}  // namespace perfx
