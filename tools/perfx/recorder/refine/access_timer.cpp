// SPDX-License-Identifier: GPL-2.0
#include "recorder/refine/access_timer.h"

namespace perfx {

void AccessTimer::next_round() {
    finder_.distrust_memory();
    processes_.next_round();
    shared_.forget_the_past();
}

// Gives the slot of an address's line, and the number by which that slot knows the line.
std::pair<AccessTimer::SampledLine&, uint64_t> AccessTimer::slot_of(uint64_t address) {
    // No reader takes a line to be longer.
    constexpr uint64_t longest_line = 256, mixer = 0x9e3779b97f4a7c15;
    const CodeRegion shared = shared_.code_at(address);
    const uint64_t line = shared.kind != CodeRegion::Kind::not_code
                              ? (address + shared.to_offset) / longest_line
                              : address / longest_line + processes_.space_of(address) * mixer;
    return {lines_[(line * mixer >> 32) % lines_.size()], line};
}

AccessTimer::Access AccessTimer::with_physical(const FoundAccess& found, const Sample& sample) {
    const bool wants =
        sample.event->has(PERF_SAMPLE_PHYS_ADDR) && has_address(found.details.finding);
    return {found, wants ? processes_.physical_address_of(found.address) : 0};
}

AccessTimer::Access AccessTimer::access_of(const Sample& sample, LiveCode& code) {
    constexpr uint64_t lately = 200'000'000;
    constexpr size_t most_stores = 4;
    stores_.clear();
    const bool in_kernel = sample.cpu_mode() == PERF_RECORD_MISC_KERNEL;
    if (!in_kernel && sample.cpu_mode() != PERF_RECORD_MISC_USER)
        return {{.ip = sample.ip, .details = {Finding::unreadable_code}}};
    processes_.enter(sample, code);
    shared_.enter(sample.pid, sample.time);
    const FoundAccess found =
        finder_.find(sample, in_kernel ? CodeRegion() : code.code_at(sample.ip), &processes_);

    const auto is_of_another = [&](const LineUse& use) {
        return use.cpu >= 0 && use.cpu != sample.cpu && (in_kernel || use.tid != sample.tid) &&
               use.time + lately > sample.time;
    };
    for (const FoundAccess& store : finder_.nearby_stores()) {
        const auto [slot, line] = slot_of(store.address);
        if (stores_.size() < most_stores && slot.line == line &&
            std::ranges::any_of(slot.uses, is_of_another))
            stores_.push_back(with_physical(store, sample));
    }
    if (has_address(found.details.finding)) {
        const auto [slot, line] = slot_of(found.address);
        if (slot.line != line)
            slot = {line};
        else if (slot.uses[0].cpu != sample.cpu)
            slot.uses[1] = slot.uses[0];
        slot.uses[0] = {sample.tid, sample.cpu, sample.time};
    }
    return with_physical(found, sample);
}

}  // namespace perfx
