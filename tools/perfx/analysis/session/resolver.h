// SPDX-License-Identifier: GPL-2.0
// From a sample's numbers to its thread, its mappings and its symbols. Each thread of pass 2 has
// its own, which caches recent answers.
#pragma once

#include <array>

#include "analysis/session/frame_list.h"

namespace perfx {

// An address of code or data, and what is known to be there.
struct Location {
    uint64_t address = 0;
    // See symbols.h. It is the runtime address if nothing is mapped there.
    uint64_t symbol_address = 0;
    const Mapping* mapping = nullptr;
    const Binary* binary = nullptr;
    const Symbol* symbol = nullptr;
    // PERF_RECORD_MISC_KERNEL and so on.
    unsigned mode = 0;
    // Only from Resolver::anywhere().
    DataKind kind = DataKind::unknown;
    // It is a caller's frame, and its address is that of the instruction after the call.
    bool is_return = false;
    // Only once inlined calls are frames: whether this is one, and its index in
    // Session::frames_at().
    bool is_inlined = false;
    uint8_t inner_frames = 0;

    // The symbol address that has this frame's source line and inlined calls.
    uint64_t executing() const {
        return symbol_address -
               (is_return && (symbol == nullptr || symbol_address > symbol->start));
    }
};

// 'k', '.' and so on, as in perf's "[k] schedule".
char mode_letter(unsigned mode);

class Resolver {
public:
    // Without `with_symbols`, no binary is read and no location has a symbol.
    Resolver(const Session& session, bool with_symbols);

    // The other methods are about this sample, until the next call.
    const Thread& enter(const Sample& sample) {
        return enter(sample.pid, sample.tid, sample.moment);
    }
    const Thread& enter(int pid, int tid, Moment moment) {
        // The decoder has just stored these two, and one wide copy would wait for both stores.
        moment_.time = moment.time;
        moment_.position = moment.position;
        current_ = &threads_[static_cast<unsigned>(tid) % threads_.size()];
        const Thread& known = current_->thread;
        if (known.tid != tid || known.pid != pid || moment < known.from || moment >= known.until)
            [[unlikely]]
            *current_ = {history_.thread(pid, tid, moment), {}, {}};
        return current_->thread;
    }

    Location code(uint64_t address, unsigned mode) {
        return locate(address, mode, false, with_symbols_);
    }
    // The same, and sets `region` to bounds within which the thread has that mapping or none.
    Location code_in_region(uint64_t address, unsigned mode, MappedRegion& region);
    // For an address that can be the user's or the kernel's, whichever `mode` is. Its symbol is
    // left to the caller, as data addresses are too many to name each.
    Location anywhere(uint64_t address, unsigned mode);
    Location named(Location location) const {
        if (with_symbols_ && location.binary != nullptr)
            location.symbol = session_.symbol_at(*location.binary, location.symbol_address);
        return location;
    }

    // Calls `visit(location)` for at most `most` frames of the call chain, innermost first. A stack
    // that could not be finished is counted, and ends with a frame that is named after the cause.
    template <typename Visit>
    void for_each_frame(const Sample& sample, size_t most, const Visit& visit) {
        // Inside execve(), the user's frames are still those of the old program.
        const bool in_kernel = sample.cpu_mode() == PERF_RECORD_MISC_KERNEL;
        frames_.list(sample, most);
        StackEnd end = frames_.end();
        // Without the process's mappings, nothing tells a caller from any other number.
        bool knows_code = false;
        for (const auto& [address, mode, is_return] : frames_.entries()) {
            Location frame = locate(address, mode, in_kernel, with_symbols_);
            if (mode == PERF_RECORD_MISC_USER) {
                if (is_return &&
                    (with_symbols_ ? frame.symbol == nullptr : frame.mapping == nullptr))
                    frame = with_call_before(frame, in_kernel);
                const bool is_code = frame.mapping != nullptr && frame.mapping->is_code;
                if (knows_code && !is_code && frames_.is_unchecked()) {
                    end = StackEnd::broken_frame_pointer;
                    break;
                }
                knows_code |= is_code && !is_return;
            }
            frame.is_return = is_return;
            visit(frame);
        }
        if (end != StackEnd::whole) [[unlikely]]
            visit(unfinished(end));
    }
    // Of the stacks that for_each_frame() has seen.
    const Losses& losses() const { return losses_; }

private:
    struct CacheEntry {
        const AddressSpace* space = nullptr;
        MappedRegion region;
    };
    struct ThreadCacheEntry {
        Thread thread;
        CacheEntry last;
        CacheEntry last_of_data;
    };

    [[gnu::always_inline]] Location locate(uint64_t address, unsigned mode, bool stale_too,
                                           bool with_symbol, bool is_data = false) {
        const Mapping* mapping = nullptr;
        if (mode == PERF_RECORD_MISC_USER && current_->thread.space != nullptr) {
            const MappedRegion& region = find(*current_->thread.space, address,
                                              is_data ? current_->last_of_data : current_->last);
            mapping = !region.is_stale || stale_too ? region.mapping : nullptr;
        } else if (mode == PERF_RECORD_MISC_KERNEL) {
            mapping = in_kernel(address);
        }
        if (mapping == nullptr)
            return {address, address, nullptr, nullptr, nullptr, mode};
        const uint64_t symbol_address = mapping->symbol_address_of(address);
        const Symbol* symbol =
            with_symbol ? session_.symbol_at(*mapping->binary, symbol_address) : nullptr;
        return {address, symbol_address, mapping, mapping->binary, symbol, mode};
    }

    const MappedRegion& find(const AddressSpace& space, uint64_t address, CacheEntry& last) {
        if (last.space != &space || !last.region.covers(address, moment_)) [[unlikely]]
            last = find_again(space, address);
        return last.region;
    }

    const CacheEntry& find_again(const AddressSpace& space, uint64_t address);
    const Mapping* in_kernel(uint64_t address);
    Location with_call_before(Location frame, bool stale_too);
    Location unfinished(StackEnd cause);

    const Session& session_;
    const History& history_;
    const bool with_symbols_;
    Moment moment_;
    std::array<ThreadCacheEntry, 256> threads_;
    ThreadCacheEntry* current_ = nullptr;
    CacheEntry last_in_kernel_;
    std::array<CacheEntry, 1024> regions_;
    FrameList frames_;
    Losses losses_;
    // For the functions of jitdumps, which are small and many. It is empty until one is found.
    std::vector<CacheEntry> functions_;
};

}  // namespace perfx
