// SPDX-License-Identifier: GPL-2.0
// For calling a library that trusts its input, on input that cannot be trusted.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace perfx {

// Tries `work(i)` for each `i` below `count` in a child process, and says for which it came back
// without a crash and within a fraction of a second. After a few that do not, the rest count as
// failed too.
std::vector<bool> try_in_child(size_t count, const std::function<void(size_t)>& work);

// False if `work` read a bad address or divided by zero, and was abandoned there. What it had
// allocated leaks, so it must be C code that holds no lock.
bool run_unless_it_faults(const std::function<void()>& work);

// Zeroed memory that is followed by a gap, so reading past its end faults at once.
class FencedBuffer {
public:
    // A multiple of the page size.
    explicit FencedBuffer(size_t size);
    FencedBuffer(const FencedBuffer&) = delete;
    ~FencedBuffer();

    std::byte* data() const { return data_; }

private:
    std::byte* data_;
    size_t size_;
};

// From now on, the part of a mapped file that is cut off reads as zeros, and raises no SIGBUS. `cp`
// does that to a program while it is being read.
void survive_truncated_files();

}  // namespace perfx
