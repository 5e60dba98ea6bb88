// SPDX-License-Identifier: GPL-2.0
// Arrays of many megabytes. In huge pages they take a fraction of the time to touch first, and
// cause few TLB misses afterwards.
#pragma once

#include <cstddef>
#include <vector>

namespace perfx {

void* allocate_large(size_t bytes);
void free_large(void* block, size_t bytes);

template <typename T>
struct LargeAllocator {
    using value_type = T;

    LargeAllocator() = default;
    template <typename Other>
    explicit LargeAllocator(const LargeAllocator<Other>&) {}

    T* allocate(size_t count) { return static_cast<T*>(allocate_large(count * sizeof(T))); }
    void deallocate(T* block, size_t count) { free_large(block, count * sizeof(T)); }
    bool operator==(const LargeAllocator&) const { return true; }
};

template <typename T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

}  // namespace perfx
