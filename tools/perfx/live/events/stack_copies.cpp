// SPDX-License-Identifier: GPL-2.0
#include "live/events/stack_copies.h"

#include <bit>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/not_provided.h"
#include "base/text.h"
#include "live/events/perf_fd.h"

namespace perfx {
namespace {

// The usual size leaves the other fields room in a record, which has at most 64 KiB.
constexpr uint32_t largest_stack = 65528, usual_stack = 60 << 10, least_stack = 16 << 10;
// This much has most functions' local variables.
constexpr uint32_t top_of_stack = 512;
constexpr uint64_t least_lowered_frequency = 250;
constexpr std::string_view how_to_enlarge = "-m and `ulimit -l` limit their size";

// These are masks for attr.sample_regs_user. Without any, the machine's stacks are not unwound.
#if defined(__x86_64__)
constexpr uint64_t general_registers = 0xff'01ff, link_register_alone = 0, flags_register = 1 << 9;
#elif defined(__aarch64__)
constexpr uint64_t general_registers = 0x1'ffff'ffff, link_register_alone = 1 << 30,
                   flags_register = 0;
#else
constexpr uint64_t general_registers = 0, link_register_alone = 0, flags_register = 0;
#endif

// On one CPU. Nothing bounds an event with a fixed period, so this reckons with a busy one.
double samples_a_second(const Attr& attr) {
    constexpr double busy_hits = 200'000, busy_counter = 4e9;
    const auto rate = static_cast<double>(attr.sample_period);
    if (attr.freq != 0 || rate == 0)
        return rate;
    return is_clock(attr)      ? 1e9 / rate
           : is_on_a_pmu(attr) ? std::min(busy_counter / rate, busy_hits)
                               : busy_hits / rate;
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
            "sampling is at {} Hz, so that {} CPUs bring at most {} {}", attr.sample_freq,
            whole_cpus, most_stacks_a_second,
            event.times_accesses ? "samples a second to find the accesses of"
                                 : "stacks a second to unwind; --call-graph fp has no such limit"));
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
        throw NotProvided("call chains by lbr are not provided", "use -g");
    if (method == "dwarf" && general_registers == 0)
        throw NotProvided("only x86-64 and arm64 stacks are unwound", "use -g");
    if (method == "dwarf" && words.size() <= 2)
        return {CallGraphMode::Method::dwarf, 0,
                words.size() == 2 ? parse_stack_size(words[1]) : 0};
    const auto depth = words.size() == 2 ? parse_unsigned(trim(words[1])) : 0;
    if (method != "fp" || words.size() > 2 || !depth || *depth > UINT16_MAX)
        throw UsageError(fmt::format("\"{}\" is no way to record call chains", mode),
                         "write dwarf or fp, or with a size or a depth dwarf,16384 or fp,64");
    return {CallGraphMode::Method::frame_pointers, static_cast<uint16_t>(*depth), 0};
}

void ask_for_user_state(const CallGraphMode& mode, Attr& attr) {
    const bool unwinds =
        mode.method != CallGraphMode::Method::frame_pointers && general_registers != 0;
    attr.sample_regs_user = unwinds ? general_registers : link_register_alone;
    attr.sample_stack_user = !unwinds ? 0 : mode.stack_bytes != 0 ? mode.stack_bytes : usual_stack;
    attr.sample_type &= ~uint64_t{PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER};
    attr.sample_type |= (attr.sample_regs_user != 0 ? PERF_SAMPLE_REGS_USER : 0) |
                        (unwinds ? PERF_SAMPLE_STACK_USER : 0);
}

bool can_refine_registers() {
    return general_registers != 0;
}

void ask_for_registers(bool in_kernel_too, Attr& attr) {
    attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = general_registers | flags_register;
    attr.sample_stack_user = attr.sample_stack_user != 0 ? attr.sample_stack_user : top_of_stack;
    if (in_kernel_too && attr.exclude_kernel == 0) {
        attr.sample_type |= PERF_SAMPLE_REGS_INTR;
        attr.sample_regs_intr = attr.sample_regs_user;
    }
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
            std::erase_if(
                notes, [](const std::string& note) { return note.starts_with("sampling is at"); });
            notes.push_back(
                fmt::format("sampling is at {} Hz, as buffers of {} KiB hold no more stacks; {}",
                            attr.sample_freq, ring_bytes >> 10, how_to_enlarge));
        }
        if (bytes_to_hold(attr) > share && event.mode.stack_bytes == 0 &&
            attr.sample_stack_user > top_of_stack) {
            const auto fitting =
                static_cast<uint32_t>(attr.sample_stack_user * share / bytes_to_hold(attr));
            // However small the ring is, it must hold a few samples.
            const auto least = static_cast<uint32_t>(std::min<size_t>(least_stack, ring_bytes / 8));
            attr.sample_stack_user = std::max(fitting >> 10 << 10, least);
            // Hits always get less than the usual size.
            if (attr.freq != 0 || is_clock(attr))
                notes.push_back(
                    fmt::format("stacks are copied up to {} KiB, as buffers of {} KiB hold no more "
                                "at this rate; {}",
                                attr.sample_stack_user >> 10, ring_bytes >> 10, how_to_enlarge));
        }
        // A burst of hits would overrun it many times.
        constexpr double tolerated = 8;
        if (bytes_to_hold(attr) > tolerated * share && attr.freq == 0 && !event.times_accesses &&
            event.mode.method == CallGraphMode::Method::best) {
            ask_for_user_state({CallGraphMode::Method::frame_pointers}, attr);
            notes.push_back(fmt::format(
                "call chains are by frame pointers, as buffers of {} KiB cannot hold a stack for "
                "each sample; --call-graph dwarf unwinds, and may lose samples",
                ring_bytes >> 10));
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

size_t largest_ring_for_stacks(size_t rings) {
    constexpr size_t most_each = 128 << 20, most_in_all = 1 << 30, part_of_memory = 32;
    const auto memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * getpagesize());
    return std::min(most_each, std::min(most_in_all, memory / part_of_memory) / rings);
}

}  // namespace perfx
