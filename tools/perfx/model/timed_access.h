// SPDX-License-Identifier: GPL-2.0
// Memory samples that come from a clock and the sampled registers, where no PMU gives any.
//
// An interrupt waits for a stalled instruction, so such a sample says where time went: its weight
// is its period. It has no latency, cache level or snoop. The instruction pointer is that of the
// access. A sample at any other instruction stays in the recording, with no address and no weight.
//
// A writer seldom waits at its store. So the stores that the code makes just before or after a
// sample are samples too, of a second event. Those show who writes a line, and stand for no time.
#pragma once

#include <cstdint>
#include <string_view>

#include "model/attr.h"

namespace perfx {

// These mark the two events in attr.sig_data, which is for the attr's owner to fill.
inline constexpr uint64_t timed_accesses_mark = 0x4d49'5458'4652'4550;  // "PERFXTIM"
inline constexpr uint64_t nearby_stores_mark = 0x4f54'5358'4652'4550;   // "PERFXSTO"

// How a sample's data address is known. The numbers are in recordings.
enum class Finding : uint8_t {
    no_access = 0,
    exact = 1,

    // A load overwrote its own address. This is the one that it uses in its loop's next round.
    inferred_next = 2,
    // The address came from a pointer in memory, which was read again a little later.
    inferred_from_memory = 3,
    // Several instructions lead to the sample's, and this one fits best.
    inferred_path = 4,

    // These three are accesses, and have no address.
    overwritten = 8,
    unknown_segment = 9,
    vector = 10,
    // With the rest, it is not even known whether the instruction was an access.
    several_paths = 12,
    unreadable_code = 13,
    // The recorder was too far behind, or the sample lacks the registers of a 64-bit thread.
    not_examined = 14,
};

constexpr bool has_address(Finding finding) {
    return finding >= Finding::exact && finding < Finding::overwritten;
}

// Its name in reports, as in "exact" or "unresolved, overwritten".
std::string_view name_of(Finding finding);

// Whether the event's samples come by interrupt, at a pace that follows time.
bool can_time_accesses(const Attr& attr);

// What perfx adds to PERF_SAMPLE_DATA_SRC, in its highest 12 bits. The operation and the lock are
// in the usual ones: an update in memory is both a load and a store, and an atomic one is locked.
struct TimedAccess {
    static constexpr unsigned widest = 127;
    static constexpr uint64_t finding_bits = uint64_t{15} << 60;

    static constexpr TimedAccess of(uint64_t source) {
        return {static_cast<Finding>(source >> 60), static_cast<uint8_t>(source >> 52 & widest),
                (source >> 59 & 1) != 0};
    }
    constexpr uint64_t bits() const {
        return uint64_t{static_cast<uint8_t>(finding)} << 60 |
               (is_written_next ? uint64_t{1} << 59 : 0) | uint64_t{width} << 52;
    }

    Finding finding = Finding::no_access;
    // This counts bytes, up to `widest`, and is 0 if the instruction does not say.
    uint8_t width = 0;
    // The sample is of a load, and the code goes on to write the same bytes, as in `x = x + 1`.
    bool is_written_next = false;
};

}  // namespace perfx
