// SPDX-License-Identifier: GPL-2.0
#include "analysis/line_verdict.h"

#include <fmt/core.h>
#include <map>

namespace perfx {
namespace {

// The lesser kind must have one part in this many to be named.
constexpr uint64_t minor_part = 10;
// Fewer writes than one part in this many are strays, such as those that set a struct up.
constexpr uint64_t stray_part = 100;

struct Uses {
    uint64_t writes = 0;
    uint64_t all = 0;
};

bool is_private(const LineAccess& access) {
    return access.data != nullptr && !access.data->is_shared &&
           access.data_kind != DataKind::device && !is_kernel_memory(access.data_place());
}

class Judge {
public:
    Judge(std::span<const LineAccess> accesses, std::span<const uint8_t> units)
        : accesses_(accesses),
          units_(units),
          // No two processes can write one private page, so it was freed and used again.
          by_process_(std::ranges::all_of(accesses, is_private)),
          // The kernel's data often belongs to a CPU, whichever thread runs there.
          by_cpu_(std::ranges::all_of(accesses, [](const LineAccess& access) {
              return access.cpu >= 0 && (access.tid <= 0 || is_kernel_memory(access.data_place()));
          })) {
        for (const LineAccess& access : accesses) {
            for (const int64_t party : {party_of(access), everyone}) {
                for (const int unit : {int{units[access.offset]}, whole_line}) {
                    Uses& uses = uses_[{group_of(access), party, unit}];
                    uses.all += access.samples;
                    uses.writes += access.is(tally::writes) ? access.samples : 0;
                }
            }
        }
    }

    LineVerdict verdict() const {
        LineVerdict result = weigh(&Judge::by_contention);
        if (result.whole.for_false + result.whole.for_true == 0)
            result = weigh(&Judge::by_writes);
        result.reason = reason(result.whole.verdict());
        return result;
    }

private:
    static constexpr int64_t everyone = INT64_MIN;
    static constexpr int whole_line = -1;

    int group_of(const LineAccess& access) const { return by_process_ ? access.pid : 0; }
    int64_t party_of(const LineAccess& access) const {
        // Each CPU has its own thread 0.
        return by_cpu_ || access.tid <= 0 ? -2 - int64_t{access.cpu} : access.tid;
    }

    Uses of_others(const LineAccess& access, int unit) const {
        const Uses& all = uses_.at({group_of(access), everyone, unit});
        const Uses& own = uses_.at({group_of(access), party_of(access), unit});
        return {all.writes - own.writes, all.all - own.all};
    }

    // A contended load was needed if another party writes the very datum that it wants.
    SharingEvidence by_contention(const LineAccess& access) const {
        if (!access.is(tally::contended | tally::writes))
            return {};
        const uint64_t here = of_others(access, units_[access.offset]).writes;
        const uint64_t anywhere = of_others(access, whole_line).writes;
        if (here > 0 && here * stray_part >= anywhere)
            return {0, access.samples};
        // A write that nobody is seen to read proves little: loads that hit are seldom sampled.
        return {anywhere > 0 && access.is(tally::contended) ? access.samples : 0, 0};
    }

    // For a line whose contended loads are all its only writer's.
    SharingEvidence by_writes(const LineAccess& access) const {
        if (!access.is(tally::writes) || of_others(access, whole_line).all == 0)
            return {};
        return of_others(access, units_[access.offset]).all > 0
                   ? SharingEvidence{0, access.samples}
                   : SharingEvidence{access.samples, 0};
    }

    LineVerdict weigh(SharingEvidence (Judge::*evidence_of)(const LineAccess&) const) const {
        LineVerdict result = {{}, std::vector<SharingEvidence>(units_.size()), ""};
        for (const LineAccess& access : accesses_) {
            const SharingEvidence evidence = (this->*evidence_of)(access);
            result.whole.add(evidence);
            result.of_offset[access.offset].add(evidence);
        }
        return result;
    }

    std::string reason(std::string_view verdict) const {
        const std::string_view party = by_cpu_ ? "CPU" : "thread";
        if (verdict == "false")
            return fmt::format("{}s wait for the line because others write elsewhere in it", party);
        if (verdict == "true")
            return fmt::format("{}s use the very data that others write", party);
        if (verdict == "both")
            return fmt::format("{}s share some of its data, and the rest suffers with it", party);
        const auto differs = [&](const LineAccess& access) {
            return party_of(access) != party_of(accesses_[0]);
        };
        if (std::ranges::none_of(accesses_, differs))
            return fmt::format("only one {} was sampled on it", party);
        if (std::ranges::none_of(accesses_,
                                 [](const LineAccess& access) { return access.is(tally::writes); }))
            return "no write to it was sampled";
        return "it is private memory, which passed from one process to another";
    }

    const std::span<const LineAccess> accesses_;
    const std::span<const uint8_t> units_;
    const bool by_process_, by_cpu_;
    std::map<std::tuple<int, int64_t, int>, Uses> uses_;
};

}  // namespace

std::string_view SharingEvidence::verdict() const {
    const uint64_t all = for_false + for_true;
    if (all == 0)
        return "unknown";
    if (std::min(for_false, for_true) * minor_part >= all)
        return "both";
    return for_false > for_true ? "false" : "true";
}

LineVerdict judge_line(std::span<const LineAccess> accesses, std::span<const uint8_t> units) {
    return Judge(accesses, units).verdict();
}

}  // namespace perfx
