// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/resolver.h"

namespace perfx {
namespace {

// A file is a program or a library if any process executes it.
DataKind kind_in(const Mapping& mapping, bool is_code) {
    if (mapping.binary->is(ObjectSpec::Kind::vdso))
        return DataKind::code;
    if (mapping.kind != DataKind::file || !mapping.binary->is(ObjectSpec::Kind::file))
        return mapping.kind;
    return is_code ? DataKind::code : DataKind::globals;
}

// The functions of jitdumps are small and many, so they have a cache of their own.
template <typename Entry>
[[gnu::noinline]] const Entry& find_and_cache(const AddressSpace& space, uint64_t address,
                                              const Moment& moment, Entry* pair,
                                              std::vector<Entry>& functions) {
    constexpr size_t slots = 8192;
    const size_t slot = (reinterpret_cast<uintptr_t>(&space) + (address >> 6)) % slots;
    if (!functions.empty() && functions[slot].space == &space &&
        functions[slot].region.covers(address, moment))
        return functions[slot];
    const Entry found = {&space, space.find(address, moment)};
    if (const Mapping* mapping = found.region.mapping;
        mapping != nullptr && mapping->binary->spec && mapping->binary->spec->dump) {
        functions.resize(slots);
        return functions[slot] = found;
    }
    pair[1] = pair[0];
    return pair[0] = found;
}

}  // namespace

char mode_letter(unsigned mode) {
    return std::string_view("Hk.HguHH")[mode & PERF_RECORD_MISC_CPUMODE_MASK];
}

Resolver::Resolver(const Session& session, bool with_symbols)
    : session_(session),
      history_(session.history()),
      with_symbols_(with_symbols),
      frames_(session, [this](uint64_t address) {
          const AddressSpace* space = current_->thread.space;
          return space != nullptr ? find(*space, address, current_->last) : MappedRegion();
      }) {}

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
    return find_and_cache(space, address, moment_, pair, functions_);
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

Location Resolver::code_in_region(uint64_t address, unsigned mode, MappedRegion& region) {
    const Location location = code(address, mode);
    region = {};
    if (mode == PERF_RECORD_MISC_USER && current_->thread.space != nullptr) {
        region = current_->last.region;
    } else if (mode == PERF_RECORD_MISC_KERNEL) {
        region = last_in_kernel_.region;
        const Mapping& kernel = history_.kernel_mapping();
        const bool is_in_text = address >= kernel.start && address < kernel.end;
        // Outside the kernel's text, each address is judged by whether it has a symbol.
        if (region.mapping == nullptr) {
            region.first = is_in_text ? std::max(region.first, kernel.start) : address;
            region.last = is_in_text ? std::min(region.last, kernel.end - 1) : address;
        }
    }
    return location;
}

Location Resolver::anywhere(uint64_t address, unsigned mode) {
    if (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_KERNEL)
        return locate(address, mode, false, false);
    Location location = locate(address, PERF_RECORD_MISC_USER, false, false, true);
    // A kernel that is recorded as starting at 0 would claim every stray address.
    const bool may_be_kernel = mode == PERF_RECORD_MISC_KERNEL || address >> 63 != 0;
    if (location.mapping == nullptr && address != 0 && may_be_kernel)
        location = locate(address, PERF_RECORD_MISC_KERNEL, false, false);
    location.mode = mode;

    if (const Mapping* file = location.mapping != nullptr ? location.mapping->continues : nullptr) {
        const auto in_file = session_.symbol_address_of_data(*file, address);
        if (in_file && session_.symbol_at(*file->binary, *in_file) != nullptr)
            location = {address, *in_file, file, file->binary, nullptr, mode};
    } else if (with_symbols_ && location.mapping != nullptr && location.mapping->is_writable &&
               location.binary->is(ObjectSpec::Kind::file)) {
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

// After a call that never returns, the return address can be past the function or its mapping.
Location Resolver::with_call_before(Location frame, bool stale_too) {
    Location call = locate(frame.address - 1, frame.mode, stale_too, with_symbols_);
    if (call.mapping == nullptr || (frame.mapping != nullptr && call.symbol == nullptr))
        return frame;
    call.address++;
    call.symbol_address++;
    return call;
}

Location Resolver::unfinished(StackEnd cause) {
    losses_.add(loss_of(cause));
    const Mapping& mapping = history_.unfinished_stack(index_of(cause));
    return {0,
            0,
            &mapping,
            mapping.binary,
            with_symbols_ ? session_.symbol_at(*mapping.binary, 0) : nullptr,
            PERF_RECORD_MISC_USER};
}

}  // namespace perfx
