// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/live_heap.h"

namespace perfx {
namespace {

template <typename T>
T& unshared(std::shared_ptr<T>& pointer) {
    if (!pointer)
        pointer = std::make_shared<T>();
    else if (pointer.use_count() > 1)
        pointer = std::make_shared<T>(*pointer);
    return *pointer;
}

}  // namespace

LiveHeap LiveHeap::fork() {
    reset_cache(1);
    return *this;
}

LiveHeap::Page& LiveHeap::find_own_page(uint64_t address) {
    Region& region = unshared(regions_[address >> region_bits]);
    std::shared_ptr<Page>& page = region[(address >> page_bits) % region.size()];
    pages_ += page ? 0 : 1;
    if (++cache_misses_ > cache_.size() && cache_.size() < 4 * pages_)
        reset_cache(4 * cache_.size());
    cache_[address >> page_bits & cache_mask_] = {address >> page_bits, &unshared(page)};
    return *page;
}

void LiveHeap::reset_cache(size_t size) {
    cache_ = std::vector<CacheEntry>(size);
    cache_mask_ = size - 1;
    cache_misses_ = 0;
}

void LiveHeap::grow(Page& page) {
    page.objects.push_back({vacant_start, {0}, 0, 0});
    page.vacant = static_cast<uint32_t>(page.objects.size());
}

void LiveHeap::replace(LiveObject& object, SizeAndStack value, const EventPlace& place) {
    if (object.is_before(place)) {
        object = {object.start, value, place.until, place.log};
        return;
    }
    object.is_doubtful |= object.value.word != value.word && object.value.word != 0;
    object.value.word = std::max(object.value.word, value.word);
    object.born = std::max(object.born, place.until);
    object.log = several_logs;
    object.may_be_released = true;
}

// An empty object holds the mark for those that are yet to come.
void LiveHeap::doubt(uint64_t start, uint64_t until) {
    Page& page = own_page(start);
    if (page.slots[slot_of(start)] == 0)
        allocate(start, {0}, {until, until, several_logs});
    LiveObject& object = page.objects[page.slots[slot_of(start)] - 1];
    object.born = std::max(object.born, until);
    object.log = several_logs;
    object.may_be_released = true;
}

const LiveObject* LiveHeap::last_up_to(uint64_t start, uint64_t address) const {
    const uint64_t lowest_page = (address - std::min(address, largest_)) >> page_bits;
    for (auto after = regions_.upper_bound(start >> region_bits); after != regions_.begin();) {
        const auto& [number, region] = *--after;
        const uint64_t first = number << (region_bits - page_bits);
        for (uint64_t end = std::min(first + region->size(), (start >> page_bits) + 1); end > first;
             end--) {
            if (end <= lowest_page)
                return nullptr;
            const Page* page = (*region)[end - 1 - first].get();
            if (page == nullptr || page->count == 0)
                continue;
            const LiveObject* last = nullptr;
            for (const LiveObject& object : page->objects) {
                if (object.start <= start && (last == nullptr || object.start > last->start))
                    last = &object;
            }
            if (last != nullptr)
                return last;
        }
    }
    return nullptr;
}

void LiveHeap::trim() {
    constexpr size_t few_pages = 4096;
    if (pages_ < 2 * pages_after_trim_ + few_pages)
        return;
    reset_cache(cache_.size());
    pages_ = 0;
    // To another process that shares a region, an empty page means the same as none.
    for (auto region = regions_.begin(); region != regions_.end();) {
        const size_t before = pages_;
        for (std::shared_ptr<Page>& page : *region->second) {
            if (page && page->count == 0)
                page.reset();
            pages_ += page ? 1 : 0;
        }
        region = pages_ == before ? regions_.erase(region) : std::next(region);
    }
    pages_after_trim_ = pages_;
}

void LiveHeap::mark_stacks(std::vector<bool>& is_used) const {
    for (const auto& [number, region] : regions_) {
        for (const std::shared_ptr<Page>& page : *region) {
            for (size_t i = 0; page && i < page->objects.size(); i++)
                is_used[page->objects[i].start != vacant_start ? page->objects[i].value.stack()
                                                               : 0] = true;
        }
    }
}

}  // namespace perfx
