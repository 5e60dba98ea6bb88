// SPDX-License-Identifier: GPL-2.0
// Why a stack ends where it does.
#pragma once

#include <array>
#include <optional>

#include "model/losses.h"

namespace perfx {

// Recordings hold these numbers. The causes are in the order of their kinds of Loss.
enum class StackEnd : uint8_t {
    // It has reached its thread's entry, or the depth that was asked for.
    whole,
    beyond_the_copy,
    no_table,
    missing_binary,
    bad_frame,
    broken_frame_pointer,
    not_unwound,
};

// The name of the frame that stands for the rest of an unfinished stack, for each cause in turn.
inline constexpr auto unfinished_names = std::to_array<std::string_view>(
    {"[unfinished: beyond the copy]", "[unfinished: no unwind table]",
     "[unfinished: binary missing]", "[unfinished: bad frame]",
     "[unfinished: broken frame pointer]", "[unfinished: not unwound]"});

// Into unfinished_names.
inline size_t index_of(StackEnd cause) {
    return static_cast<size_t>(cause) - 1;
}

inline Loss loss_of(StackEnd cause) {
    return static_cast<Loss>(static_cast<size_t>(Loss::stacks_beyond_the_copy) + index_of(cause));
}

inline std::optional<StackEnd> cause_of(Loss loss) {
    const size_t index =
        static_cast<size_t>(loss) - static_cast<size_t>(Loss::stacks_beyond_the_copy);
    return index < unfinished_names.size() ? std::optional(static_cast<StackEnd>(index + 1))
                                           : std::nullopt;
}

// What the user can do about it. It may be empty.
inline std::string_view hint_for(StackEnd cause) {
    switch (cause) {
    case StackEnd::beyond_the_copy:
        return "for deep stacks, --call-graph dwarf,65528 copies the most; perfx-stacks(7) has the "
               "other causes";
    case StackEnd::no_table:
        return "a JVM needs -XX:+PreserveFramePointer, and a 32-bit program --call-graph fp";
    case StackEnd::broken_frame_pointer:
        return "`perfx record -g` needs no frame pointers in 64-bit programs";
    case StackEnd::not_unwound:
        return "sample less often, or use --call-graph fp";
    default:
        return "";
    }
}

// The recorder ends an unfinished chain with this plus the cause. No machine can have code there,
// and any perf shows it as an unknown caller.
inline constexpr uint64_t unfinished_mark = 0x0dea'd000'0000'0000;

inline uint64_t mark_of(StackEnd cause) {
    return unfinished_mark + static_cast<uint64_t>(cause);
}

inline std::optional<StackEnd> cause_in_mark(uint64_t entry) {
    return entry - unfinished_mark - 1 < unfinished_names.size()
               ? std::optional(static_cast<StackEnd>(entry - unfinished_mark))
               : std::nullopt;
}

}  // namespace perfx
