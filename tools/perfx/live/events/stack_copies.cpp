// SPDX-License-Identifier: GPL-2.0
#include "live/events/stack_copies.h"

#include <bit>
#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace perfx {
namespace {

// The usual size leaves the other fields room in a record, which has at most 64 KiB.
constexpr uint32_t largest_stack = 65528, usual_stack = 60 << 10, least_stack = 16 << 10;
constexpr uint64_t least_lowered_frequency = 250;

// These are masks for attr.sample_regs_user. Without any, the machine's stacks are not unwound.
#if defined(__x86_64__)
constexpr uint64_t general_registers = 0xff'01ff, link_register_alone = 0;
#elif defined(__aarch64__)
constexpr uint64_t general_registers = 0x1'ffff'ffff, link_register_alone = 1 << 30;
#else
constexpr uint64_t general_registers = 0, link_register_alone = 0;
#endif

// On one CPU. Nothing bounds an event with a fixed period, so this reckons with a busy one.
double samples_a_second(const Attr& attr) {
    constexpr double busy = 100'000;
    const auto rate = static_cast<double>(attr.sample_period);
    return attr.freq != 0 || rate == 0 ? rate : is_clock(attr) ? 1e9 / rate : busy;
}

double bytes_to_hold(const Attr& attr) {
    return samples_a_second(attr) * attr.sample_stack_user *
           std::chrono::duration<double>(ring_holds).count();
}

// To a round number, unless it is small.
uint64_t lowered(uint64_t frequency, double factor) {
    const auto exact = static_cast<uint64_t>(static_cast<double>(frequency) * factor);
    return std::max<uint64_t>(exact - exact % (exact > 1000 ? 100 : exact > 100 ? 10 : 1), 1);
}

void keep_within_the_budget(std::span<const StackEvent> events, size_t whole_cpus,
                            std::vector<std::string>& notes) {
    double rate = 0;
    for (const StackEvent& event : events)
        rate += event.attr->freq != 0 ? samples_a_second(*event.attr) : 0;
    rate *= static_cast<double>(whole_cpus);
    for (const StackEvent& event : events) {
        Attr& attr = *event.attr;
        if (rate <= most_stacks_a_second || attr.freq == 0)
            continue;
        attr.sample_freq = lowered(attr.sample_freq, most_stacks_a_second / rate);
        notes.push_back(fmt::format(
            "sampling is at {} Hz, so that {} CPUs bring at most {} stacks a second to unwind; "
            "--call-graph fp has no such limit",
            attr.sample_freq, whole_cpus, most_stacks_a_second));
    }
}

}  // namespace

uint32_t parse_stack_size(std::string_view text) {
    const auto size = parse_decimal_or_hex(trim(text));
    if (!size || *size == 0 || *size > largest_stack)
        throw UsageError(fmt::format("the size of a stack's copy cannot be \"{}\"", text),
                         fmt::format("give from 8 to {} bytes", largest_stack));
    return static_cast<uint32_t>(*size + 7) / 8 * 8;
}

CallGraphMode parse_call_graph(std::string_view mode) {
    const auto words = split(mode, ",");
    const std::string method = words.empty() ? "" : to_lower(trim(words[0]));
    if (method == "lbr")
        throw UsageError("call chains by lbr are not provided",
                         "use -g, or run Linux's own `perf record --call-graph lbr`");
    if (method == "dwarf" && general_registers == 0)
        throw UsageError("only x86-64 and arm64 stacks are unwound",
                         "use -g, or run Linux's own `perf record --call-graph dwarf`");
    if (method == "dwarf" && words.size() <= 2)
        return {true, 0, words.size() == 2 ? parse_stack_size(words[1]) : 0};
    const auto depth = words.size() == 2 ? parse_unsigned(trim(words[1])) : 0;
    if (method != "fp" || words.size() > 2 || !depth || *depth > UINT16_MAX)
        throw UsageError(fmt::format("\"{}\" is no way to record call chains", mode),
                         "write dwarf or fp, or with a size or a depth dwarf,16384 or fp,64");
    return {false, static_cast<uint16_t>(*depth), 0};
}

void ask_for_user_state(const CallGraphMode& mode, Attr& attr) {
    attr.sample_regs_user = mode.unwinds ? general_registers : link_register_alone;
    if (attr.sample_regs_user == 0)
        return;
    attr.sample_type |= PERF_SAMPLE_REGS_USER;
    if (!mode.unwinds)
        return;
    attr.sample_type |= PERF_SAMPLE_STACK_USER;
    attr.sample_stack_user = mode.stack_bytes != 0 ? mode.stack_bytes : usual_stack;
}

std::vector<std::string> fit_stack_copies(std::span<const StackEvent> events, size_t whole_cpus,
                                          size_t ring_bytes) {
    std::vector<std::string> notes;
    keep_within_the_budget(events, whole_cpus, notes);
    if (ring_bytes == 0)
        return notes;

    // Each event has an equal share of the ring.
    const double share = static_cast<double>(ring_bytes) / static_cast<double>(events.size());
    for (const StackEvent& event : events) {
        Attr& attr = *event.attr;
        if (bytes_to_hold(attr) > share && !event.rate_is_chosen && attr.freq != 0 &&
            attr.sample_freq > least_lowered_frequency) {
            attr.sample_freq = std::max(lowered(attr.sample_freq, share / bytes_to_hold(attr)),
                                        least_lowered_frequency);
            notes.assign(1, fmt::format("sampling is at {} Hz, as buffers of {} KiB hold no more "
                                        "stacks; -F chooses the rate",
                                        attr.sample_freq, ring_bytes >> 10));
        }
        if (bytes_to_hold(attr) > share && !event.size_is_chosen) {
            const auto fitting =
                static_cast<uint32_t>(attr.sample_stack_user * share / bytes_to_hold(attr));
            // However small the ring is, it must hold a few samples.
            const auto least = static_cast<uint32_t>(std::min<size_t>(least_stack, ring_bytes / 8));
            attr.sample_stack_user = std::max(fitting >> 10 << 10, least);
        }
    }
    return notes;
}

size_t ring_bytes_for_stacks(const EventList& list) {
    double bytes = 0;
    for (const Event& event : list.events)
        bytes += bytes_to_hold(event.attr);
    return bytes > 0 ? std::bit_ceil(static_cast<size_t>(std::min(2 * bytes, 1e12))) : 0;
}

}  // namespace perfx
