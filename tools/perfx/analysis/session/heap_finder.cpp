// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/heap_finder.h"

#include "analysis/session/address_space.h"

namespace perfx {

bool HeapFinder::is_heap(const Mapping& mapping) {
    // The widest range of arch_randomize_brk(), and the page that it leaves free.
    constexpr uint64_t reach = (uint64_t{1} << 30) + (uint64_t{1} << 16);

    if (stage_ == Stage::before_program && mapping.kind == DataKind::file) {
        stage_ = Stage::before_heap;
        program_ = mapping.binary->long_name;
        start_ = mapping.start;
        end_ = mapping.end;
    }
    if (stage_ != Stage::before_heap)
        return false;

    const bool is_anonymous = mapping.kind == DataKind::anonymous;
    const bool is_bss = is_anonymous && mapping.start > start_ && mapping.start <= end_;
    if (is_bss || mapping.binary->long_name == program_) {
        end_ = std::max(end_, mapping.end);
        return false;
    }
    const bool is_above = mapping.start > end_ && mapping.start - end_ <= reach;
    const bool is_below = mapping.end <= start_ && start_ - mapping.end <= reach;
    // Any other neighbour means that the program is among the libraries, as a static PIE is.
    if (is_above || is_below || mapping.kind == DataKind::heap)
        stage_ = Stage::done;
    return is_above && is_anonymous && !mapping.is_code;
}

}  // namespace perfx
