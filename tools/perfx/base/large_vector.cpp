// SPDX-License-Identifier: GPL-2.0
#include "base/large_vector.h"

#include <new>
#include <sys/mman.h>

namespace perfx {
namespace {

constexpr size_t least_mapped = size_t{4} << 20;

}  // namespace

void* allocate_large(size_t bytes) {
    if (bytes < least_mapped)
        return operator new(bytes);
    void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        throw std::bad_alloc();
    madvise(block, bytes, MADV_HUGEPAGE);
    return block;
}

void free_large(void* block, size_t bytes) {
    if (bytes < least_mapped)
        operator delete(block);
    else
        munmap(block, bytes);
}

}  // namespace perfx
