// SPDX-License-Identifier: GPL-2.0
#include "recorder/handler_refiner.h"

#include <bit>
#include <linux/perf_irq.h>

#include "live/events/sampling.h"

namespace perfx {
namespace {

// The longest way down from a hook has about 5 frames, and that into a tracepoint's probe 15.
constexpr uint16_t frames_to_find_a_hook = 8, frames_to_find_a_probe = 20;

#ifdef __aarch64__
constexpr uint64_t link_register_mask = uint64_t{1} << 30;
#else
constexpr uint64_t link_register_mask = 0;
#endif

bool has_chain(const Attr& attr) {
    return (attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
}

void ask_for_frames(Attr& attr, uint16_t least) {
    // A depth of 0 is the kernel's limit.
    if (!has_chain(attr) || attr.sample_max_stack != 0)
        attr.sample_max_stack = std::min(std::max(attr.sample_max_stack, least), max_frames());
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr.exclude_callchain_kernel = 0;
    attr.exclude_callchain_user = 1;
    if (link_register_mask != 0) {
        attr.sample_type |= PERF_SAMPLE_REGS_INTR;
        attr.sample_regs_intr = link_register_mask;
    }
}

}  // namespace

HandlerRefiner::HandlerRefiner(EventList& list, OwnProbes probes) : probes_(probes) {
    for (Event& event : list.events) {
        const Attr wanted = event.attr;
        const bool is_hit = !event.is_clock() && event.hardware.empty();
        // Hits are hardly ever ours, and can be too many to unwind without being asked to.
        if (event.role == Event::Role::user && wanted.sample_period != 0 &&
            (!is_hit || has_chain(wanted)))
            ask_for_frames(event.attr, probes == OwnProbes::none ? frames_to_find_a_hook
                                                                 : frames_to_find_a_probe);
        layouts_.push_back(
            {{.attr = event.attr, .ids = {}, .name = {}, .flat = {}}, wanted, is_hit});
    }
}

void HandlerRefiner::describe(size_t event, Attr& attr) const {
    constexpr uint64_t added = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_INTR;
    const Attr& wanted = layouts_[event].wanted;
    attr.sample_type = (attr.sample_type & ~added) | (wanted.sample_type & added);
    attr.sample_max_stack = wanted.sample_max_stack;
    attr.sample_regs_intr = wanted.sample_regs_intr;
    attr.exclude_callchain_user = has_chain(wanted);
}

void HandlerRefiner::read_frames() {
    frames_.clear();
    for (size_t i = 0; i < sample_.callchain.size(); i++) {
        if (sample_.callchain[i] < PERF_CONTEXT_MAX)
            frames_.push_back(sample_.callchain[i]);
    }
    // Once a function has called another, its link register points into itself. Until then it
    // holds the return address, which the chain has only if the function has made a frame record.
    // A function that has made one may also keep data there, such as the interrupted address.
    if (const Words& registers = sample_.interrupt_registers.values;
        registers.size() > 0 && frames_.size() > 1 &&
        std::ranges::count(frames_, registers[0]) == 0) {
        const auto caller = functions_.start_of(registers[0] - 1);
        if (caller && caller != functions_.start_of(frames_[0]))
            frames_.insert(frames_.begin() + 1, registers[0]);
    }

    roles_.assign(1, functions_.role_at(frames_.empty() ? sample_.ip : frames_[0]));
    // A return address is past the function's end if the call was its last instruction.
    for (size_t i = 1; i < frames_.size(); i++)
        roles_.push_back(functions_.role_at(frames_[i] - 1));
}

size_t HandlerRefiner::refine(size_t event, std::span<char> bytes) {
    const Layout& layout = layouts_[event];
    if (decode_sample(record_at(std::as_bytes(bytes), false), layout.taken, sample_) !=
        SampleFit::exact)
        throw Error("the kernel wrote a sample that does not have the fields that were asked for");
    read_frames();
    const SourceKind kind = kind_of(static_cast<int>(sample_.handler & ~PERF_IRQ_IN_HANDLER));
    const HandlerEntry entry = find_handler_entry(roles_, kind, probes_, layout.is_hit);
    if (entry.place == HandlerEntry::Place::in_measuring) {
        own_samples_++;
        return 0;
    }
    if (!has_chain(layout.taken.attr))
        return bytes.size();

    const size_t depth = layout.wanted.sample_max_stack;
    if (entry.place == HandlerEntry::Place::in_handler)
        frames_.resize(std::min(frames_.size(), entry.frames));
    // A chain that ends at the user's depth need not have reached the entry.
    else if (has_chain(layout.wanted) &&
             (depth == 0 || frames_.size() < layout.taken.attr.sample_max_stack))
        uncut_chains_++;
    if (depth != 0 && frames_.size() > depth)
        frames_.resize(depth);
    return rewrite(layout, bytes);
}

size_t HandlerRefiner::rewrite(const Layout& layout, std::span<char> bytes) {
    constexpr uint64_t after_registers = PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
                                         PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
    const std::string_view old(bytes.data(), bytes.size());
    // The chain follows its length, and the registers their ABI.
    const Words& chain = sample_.callchain;
    const size_t chain_start = static_cast<size_t>(chain.data() - bytes_of(old).data()) - 8;
    const size_t chain_end = chain_start + 8 * (1 + chain.size());
    const size_t registers_end =
        old.size() -
        8 * static_cast<size_t>(std::popcount(layout.taken.attr.sample_type & after_registers));
    const size_t registers_start =
        registers_end - (layout.taken.has(PERF_SAMPLE_REGS_INTR)
                             ? 8 * (1 + sample_.interrupt_registers.values.size())
                             : 0);

    rewritten_ = old.substr(0, chain_start);
    if (has_chain(layout.wanted)) {
        if (!frames_.empty())
            frames_.insert(frames_.begin(), chain[0] < PERF_CONTEXT_MAX ? 0 : 1, chain[0]);
        frames_.insert(frames_.begin(), frames_.size());
        rewritten_ += text_of(std::as_bytes(std::span(frames_)));
    }
    rewritten_ += old.substr(chain_end, registers_start - chain_end);
    rewritten_ += old.substr(registers_end);

    const auto size = static_cast<uint16_t>(rewritten_.size());
    std::memcpy(&rewritten_[offsetof(perf_event_header, size)], &size, sizeof(size));
    std::ranges::copy(rewritten_, bytes.first(size).begin());
    return size;
}

}  // namespace perfx
