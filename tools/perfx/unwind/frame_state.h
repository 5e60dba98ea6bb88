// SPDX-License-Identifier: GPL-2.0
// What is known of a thread in one of its frames: some registers, and the copied part of its stack.
#pragma once

#include <array>
#include <optional>
#include <utility>

#include "perfdata/sample.h"
#include "unwind/frame_rule.h"

namespace perfx {

class FrameRegisters {
public:
    // `which` is below 64.
    bool has(unsigned which) const { return (known_ >> which & 1) != 0; }
    uint64_t operator[](unsigned which) const { return values_[which]; }
    std::optional<uint64_t> find(unsigned which) const {
        return has(which) ? std::optional(values_[which]) : std::nullopt;
    }

    void set(unsigned which, uint64_t value) {
        values_[which] = value;
        known_ |= uint64_t{1} << which;
    }
    void keep_only(uint64_t mask) { known_ &= mask; }
    // Takes a sample's registers in place of these. `mask` is the attr's.
    void take(Architecture architecture, const Registers& sampled, uint64_t mask);

private:
    std::array<uint64_t, tracked_registers> values_{};
    uint64_t known_ = 0;
};

class StackCopy {
public:
    // `start` is the runtime address of the first byte.
    StackCopy(uint64_t start, Bytes bytes) : start_(start), bytes_(bytes) {}

    uint64_t start() const { return start_; }

    std::optional<uint64_t> word_at(uint64_t address) {
        const uint64_t offset = address - start_;
        if (offset < bytes_.size() && bytes_.size() - offset >= 8)
            return load<uint64_t>(bytes_.data() + offset, false);
        was_too_short_ = true;
        missed_ = address;
        return std::nullopt;
    }
    // The place of `end` in the copy, if that has the `size` bytes before it. Else null.
    const std::byte* span_before(uint64_t end, size_t size) const {
        const uint64_t offset = end - start_;
        return offset >= size && offset <= bytes_.size() ? bytes_.data() + offset : nullptr;
    }
    // The last address for which word_at() failed.
    uint64_t missed() const { return missed_; }
    // Whether word_at() has failed since the last call.
    bool take_shortage() { return std::exchange(was_too_short_, false); }

private:
    uint64_t start_;
    Bytes bytes_;
    bool was_too_short_ = false;
    uint64_t missed_ = 0;
};

// The value of a DWARF expression, which starts with `pushed` on its stack. Nothing if it needs
// what is not known, or is damaged.
std::optional<uint64_t> evaluate(Bytes expression, std::optional<uint64_t> pushed,
                                 const FrameRegisters& registers, StackCopy& stack);

}  // namespace perfx
