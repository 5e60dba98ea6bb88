// SPDX-License-Identifier: GPL-2.0
// The steps of the refine stage, which all run on its thread; see recorder/refiner.h. This one
// turns a sample's registers and stack into an ordinary call chain.
#pragma once

#include "unwind/unwinder.h"

namespace perfx {

#if defined(__aarch64__)
inline constexpr Architecture own_architecture = Architecture::arm64;
#else
inline constexpr Architecture own_architecture = Architecture::x86_64;
#endif

class ChainMaker {
public:
    // The chain has at most `room` entries, and lives until the next call. With `was_dropped`,
    // the sample had a stack that the recorder had no time to copy.
    std::vector<uint64_t>& chain_of(const Sample& sample, CodeMap& code, size_t room,
                                    bool was_dropped);

    uint64_t stacks() const { return stacks_; }
    uint64_t unfinished_stacks() const { return unfinished_; }

private:
    Unwinder unwinder_{own_architecture, Unwinder::Callers::returns};
    std::vector<uint64_t> chain_;
    uint64_t stacks_ = 0;
    uint64_t unfinished_ = 0;
};

}  // namespace perfx
