// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <string_view>

namespace perfx {

struct Mapping;

// Recent kernels report a heap's first pages as anonymous memory, and say [heap] only once
// it grows again. Its address gives it away: it starts a short, random way past the program, where
// mmap() puts nothing unless it is told to.
class HeapFinder {
public:
    void exec() { stage_ = Stage::before_program; }
    // Takes each of a process's mappings, in order of time.
    bool is_heap(const Mapping& mapping);

private:
    enum class Stage : uint8_t { before_program, before_heap, done };

    Stage stage_ = Stage::done;
    std::string_view program_;
    uint64_t start_ = 0;
    uint64_t end_ = 0;
};

}  // namespace perfx
