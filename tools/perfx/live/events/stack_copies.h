// SPDX-License-Identifier: GPL-2.0
// How call chains are recorded, and how much of the user's stack a sample may bring to be unwound.
//
// The kernel copies only as far as the stack goes, so a generous size costs the program little. It
// reserves the whole size in the ring all the same. So the size, the rate and the ring are chosen
// together: a ring must hold the samples of `ring_holds`, which a busy machine may keep the
// recorder waiting. Where it cannot, a rate that the user left open gives way first, and then the
// size. An event whose every hit counts has no rate to lower, and with a small ring keeps to frame
// pointers.
#pragma once

#include <chrono>
#include <span>

#include "model/event.h"

namespace perfx {

struct CallGraphMode {
    enum class Method { best, dwarf, frame_pointers };

    Method method = Method::best;
    // 0 is the kernel's limit for frame pointers, and none for unwinding.
    uint16_t most_frames = 0;
    // 0 leaves it to fit_stack_copies().
    uint32_t stack_bytes = 0;
};

// "fp", "fp,DEPTH", "dwarf" or "dwarf,SIZE".
CallGraphMode parse_call_graph(std::string_view mode);
// As perf does, this rounds up to whole words.
uint32_t parse_stack_size(std::string_view text);

// Asks for what `mode` needs beyond the kernel's chain: the registers and the stack, or on arm64
// the link register.
void ask_for_user_state(const CallGraphMode& mode, Attr& attr);

// Only x86-64's and arm64's registers are understood.
bool can_refine_registers();
// Adds what finding a sample's access needs: the registers, the flags and the top of the stack.
void ask_for_registers(bool in_kernel_too, Attr& attr);

inline constexpr std::chrono::milliseconds ring_holds{30};
// On whole CPUs, the rate is lowered so that they take no more than this many stacks a second.
inline constexpr uint64_t most_stacks_a_second = 64'000;

struct StackEvent {
    Attr* attr;
    // What the user asked for.
    CallGraphMode mode;
    bool rate_is_chosen;
    bool times_accesses = false;
};

// Lowers the events' rates and sizes as far as is needed, and returns what to tell the user. It is
// 0 `whole_cpus` for threads, and 0 `ring_bytes` while the rings are yet to be mapped.
std::vector<std::string> fit_stack_copies(std::span<const StackEvent> events, size_t whole_cpus,
                                          size_t ring_bytes);

// The size of a ring that needs nothing lowered, with room to spare. It is 0 without stack copies.
size_t ring_bytes_for_stacks(const EventList& list);
// The most that each of so many rings should have for that.
size_t largest_ring_for_stacks(size_t rings);

}  // namespace perfx
