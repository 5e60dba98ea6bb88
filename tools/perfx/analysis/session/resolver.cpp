// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/resolver.h"

namespace perfx {
namespace {

unsigned mode_of_context(uint64_t context) {
    switch (context) {
    case PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case PERF_CONTEXT_USER:
        return PERF_RECORD_MISC_USER;
    case PERF_CONTEXT_HV:
        return PERF_RECORD_MISC_HYPERVISOR;
    case PERF_CONTEXT_GUEST_KERNEL:
        return PERF_RECORD_MISC_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST_USER:
        return PERF_RECORD_MISC_GUEST_USER;
    default:
        return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    }
}

// A file is a program or a library if any process executes it.
DataKind kind_in(const Mapping& mapping, bool is_code) {
    if (mapping.binary->is(ObjectSpec::Kind::vdso))
        return DataKind::code;
    if (mapping.kind != DataKind::file || !mapping.binary->is(ObjectSpec::Kind::file))
        return mapping.kind;
    return is_code ? DataKind::code : DataKind::globals;
}

}  // namespace

char mode_letter(unsigned mode) {
    return std::string_view("Hk.HguHH")[mode & PERF_RECORD_MISC_CPUMODE_MASK];
}

const Resolver::CacheEntry& Resolver::find_again(const AddressSpace& space, uint64_t address) {
    const uint64_t hash =
        (reinterpret_cast<uintptr_t>(&space) + (address >> 17)) * 0x9e3779b97f4a7c15;
    // Two cache entries can hold the answer, since one stretch of addresses often has two libraries
    // in it.
    CacheEntry* pair = &regions_[(hash >> 32) % (regions_.size() / 2) * 2];
    for (const CacheEntry& known : std::span(pair, 2)) {
        if (known.space == &space && known.region.covers(address, moment_))
            return known;
    }
    pair[1] = pair[0];
    return pair[0] = {&space, space.find(address, moment_)};
}

const Mapping* Resolver::in_kernel(uint64_t address) {
    if (const Mapping* extra = find(history_.kernel_extras(), address, last_in_kernel_).mapping)
        return extra;
    const Mapping& kernel = history_.kernel_mapping();
    if (address >= kernel.start && address < kernel.end)
        return &kernel;
    // Most recordings map only its text, and its variables and start-up code lie beyond. On
    // every 64-bit machine with virtual memory those are within 2 GB of it.
    const bool is_near = kernel.end == 0 || address - kernel.start < (uint64_t{1} << 31);
    return is_near && session_.symbol_at(*kernel.binary, address) != nullptr ? &kernel : nullptr;
}

Location Resolver::anywhere(uint64_t address, unsigned mode) {
    if (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_KERNEL)
        return locate(address, mode, false, false);
    Location location = locate(address, PERF_RECORD_MISC_USER, false, false);
    // A kernel that is recorded as starting at 0 would claim every stray address.
    const bool may_be_kernel = mode == PERF_RECORD_MISC_KERNEL || address >> 63 != 0;
    if (location.mapping == nullptr && address != 0 && may_be_kernel)
        location = locate(address, PERF_RECORD_MISC_KERNEL, false, false);
    location.mode = mode;

    if (const Mapping* file = location.mapping != nullptr ? location.mapping->continues : nullptr) {
        const auto in_file = session_.symbol_address_of_data(*file, address);
        if (in_file && session_.symbol_at(*file->binary, *in_file) != nullptr)
            location = {address, *in_file, file, file->binary, nullptr, mode};
    } else if (with_symbols_ && location.mapping != nullptr && location.mapping->is_writable) {
        location.symbol_address = session_.symbol_address_of_data(*location.mapping, address)
                                      .value_or(location.symbol_address);
    }
    if (location.mapping != nullptr)
        location.kind = kind_in(*location.mapping,
                                location.mapping->is_code && address < location.mapping->end);
    else if (may_be_kernel)
        location.kind = history_.kernel_layout().kind_at(address);
    return location;
}

void Resolver::list_frames(const Sample& sample, size_t most) {
    frames_.clear();
    unsigned mode = PERF_RECORD_MISC_USER;
    const auto add = [&](uint64_t entry) {
        if (entry >= PERF_CONTEXT_MAX)
            mode = mode_of_context(entry);
        else if (frames_.size() < most)
            frames_.emplace_back(entry, mode);
    };
    // With `--call-graph lbr`, the user's calls are in the branch stack.
    const bool in_branches =
        (sample.event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) != 0 &&
        sample.branch_count() > 0;

    for (size_t i = 0; i < sample.callchain.size(); i++) {
        const uint64_t entry = sample.callchain[i];
        if (entry == context_user_deferred) {
            add(PERF_CONTEXT_USER);
            for (size_t j = 0; j < sample.deferred_callchain.size(); j++)
                add(sample.deferred_callchain[j]);
            return;
        }
        add(entry);
        if (entry == PERF_CONTEXT_USER && in_branches) {
            add(sample.branch(0).to);
            for (size_t j = 0; j < sample.branch_count(); j++)
                add(sample.branch(j).from);
            return;
        }
    }
}

}  // namespace perfx
