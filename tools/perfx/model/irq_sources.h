// SPDX-License-Identifier: GPL-2.0
// What -I can name. A source is the kernel's: a kind above a number, so an IRQ is its own number.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace perfx {

// In the kernel's order.
enum class SourceKind { irq, softirq, thread, vector };

// The source of the calls for which the kernel's table had no room.
inline constexpr int other_irqs = INT32_MAX;

int source_of(SourceKind kind, int number);
SourceKind kind_of(int source);
int number_of(int source);
std::string_view name_of(SourceKind kind);

// By number.
std::span<const std::string_view> softirq_names();

// One of x86's interrupts that have no IRQ number.
struct Vector {
    // In /proc/interrupts.
    std::string_view label;
    // In irq_vectors, without _entry or _exit. The second may be empty.
    std::array<std::string_view, 2> tracepoints;
    // It comes on a healthy machine.
    bool is_usual;
};

// Other architectures use some of the same labels for other things.
#if defined(__x86_64__) || defined(__i386__)
inline constexpr bool has_vectors = true;
#else
inline constexpr bool has_vectors = false;
#endif

// By number.
std::span<const Vector> vectors();
// The vectors from this number on stand for the other rows of /proc/interrupts, such as HYP.
// Nothing marks their handlers, so only their calls are known.
inline constexpr int first_unmarked_vector = 256;

// NET_RX or LOC. Empty for the kinds that have their handlers' names.
std::string fixed_name_of(int source);
// As -I takes it: 18, softirq:NET_RX, thread:18 or LOC.
std::string spelling_of(int source);

struct IrqSelection {
    // Every hard IRQ, or every thread, also those that come into being later.
    bool all = false;
    std::set<int> numbers;
    bool all_threads = false;

    bool contains(int source) const;
    bool has(SourceKind kind) const;
    // It has only what an ordinary interrupt can land in: softirqs and threads.
    bool is_interruptible() const { return !has(SourceKind::irq) && !has(SourceKind::vector); }
    bool is_empty() const { return !all && !all_threads && numbers.empty(); }
    // The listed ones of that kind.
    std::set<int> numbers_of(SourceKind kind) const;
};

}  // namespace perfx
