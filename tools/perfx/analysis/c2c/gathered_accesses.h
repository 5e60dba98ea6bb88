// SPDX-License-Identifier: GPL-2.0
// The accesses to some cache lines, summed up before it is known which lines will be shown.
//
// To describe an access can take a binary's symbols, and a binary that is read can cause a warning.
// So samples are summed under what the history alone says of them, with the moment of any one of
// them. Only the sums of the lines that are shown get described, each as of that moment.
#pragma once

#include "analysis/c2c/contention.h"

namespace perfx {

// One thread's part.
class GatheredAccesses {
public:
    explicit GatheredAccesses(const ContentionFinder::Scope& scope);

    // `line` is any number that stands for the sample's line.
    void add(uint32_t line, const Sample& sample);

    // Gives each of `lines` the accesses that all `parts` have under its index, unless it is null.
    // The parts are of no use afterwards.
    static void describe(const std::vector<std::unique_ptr<GatheredAccesses>>& parts,
                         const std::vector<ContendedLine*>& lines);

private:
    const Mapping* in_kernel(uint64_t address, Moment moment) const;

    const Session& session_;
    Resolver resolver_;
    const uint64_t line_size_;
    const bool with_symbols_, with_periods_;
    KeyShards table_;
};

}  // namespace perfx
