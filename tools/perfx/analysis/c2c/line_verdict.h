// SPDX-License-Identifier: GPL-2.0
// Whether those who contend for a cache line want the same data in it.
#pragma once

#include <map>
#include <span>

#include "analysis/c2c/contention.h"

namespace perfx {

// Samples that speak for each kind of sharing. One can be split between the two.
struct SharingEvidence {
    double for_false = 0;
    double for_true = 0;

    void add(const SharingEvidence& other) {
        for_false += other.for_false;
        for_true += other.for_true;
    }
    // "false", "true", "both" or "unknown".
    std::string_view verdict() const;
    std::optional<double> false_percent() const;
};

// Each is in whole sentences.
struct PaddingAdvice {
    // Whether padding would help.
    std::string answer;
    // Why, and what to do.
    std::string reason;
};

struct LineVerdict {
    PaddingAdvice padding() const;

    SharingEvidence whole;
    // For each offset that was sampled.
    std::map<uint8_t, SharingEvidence> of_offset;
    // As a clause.
    std::string reason;
    // Those who share the line are CPUs, and not threads.
    bool by_cpu = false;
    bool is_of_watchpoints = false;
};

// The kernel's data often belongs to a CPU, whichever thread runs there.
bool are_parties_cpus(std::span<const LineAccess> accesses);
// A number for the access's thread or CPU.
int64_t party_of(const LineAccess& access, bool by_cpu);
// LineVerdict::reason, or an empty text for an unknown verdict.
std::string reason_for(std::string_view verdict, bool by_cpu);

// `units` has, for each offset, where its datum starts: the field if that is known, or itself.
LineVerdict judge_line(std::span<const LineAccess> accesses, std::span<const uint8_t> units);

}  // namespace perfx
