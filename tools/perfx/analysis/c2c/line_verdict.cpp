// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/line_verdict.h"

#include <fmt/core.h>

namespace perfx {
namespace {

// The lesser kind must have this share to be named.
constexpr double minor_percent = 25;
// Fewer than one in this many of a party's writes are strays, such as those that set a struct up.
constexpr uint64_t stray_part = 100;

struct Uses {
    uint64_t all = 0;
    uint64_t writes = 0;
    uint64_t hits = 0;
    // Of a datum: all the writes to the line, by those who write this.
    uint64_t writes_of_writers = 0;

    void add(const LineAccess& access) {
        all += access.samples;
        writes += access.is(tally::writes) ? access.samples : 0;
        hits += access.is(tally::contended) ? access.samples : 0;
    }
};

bool is_private(const LineAccess& access) {
    return access.data != nullptr && !access.data->is_shared &&
           access.data_kind != DataKind::device && !is_kernel_memory(access.data_location());
}

class Judge {
public:
    Judge(std::span<const LineAccess> accesses, std::span<const uint8_t> units)
        : accesses_(accesses),
          units_(units),
          // No two processes can write one private page, so it was freed and used again.
          by_process_(std::ranges::all_of(accesses, is_private)),
          by_cpu_(are_parties_cpus(accesses)) {
        for (const LineAccess& access : accesses)
            at_offset_[{group_of(access), party_of(access), access.offset}].add(access);
        for (const auto& [who, own] : at_offset_) {
            for (const int64_t party : {who.party, everyone}) {
                for (const int unit : {int{units[who.offset]}, whole_line}) {
                    Uses& uses = in_unit_[{who.group, party, unit}];
                    uses.all += own.all;
                    uses.writes += own.writes;
                }
            }
        }
        for (auto& [who, own] : in_unit_) {
            const uint64_t writes = in_unit_.at({who.group, who.party, whole_line}).writes;
            if (who.party == everyone || own.writes * stray_part < writes)
                continue;
            own.writes_of_writers = writes;
            in_unit_.at({who.group, everyone, who.offset}).writes_of_writers += writes;
        }
    }

    LineVerdict verdict() const {
        LineVerdict result = weigh(&Judge::by_contention);
        if (!result.whole.false_percent())
            result = weigh(&Judge::by_writes);
        result.reason = reason(result.whole.verdict());
        result.by_cpu = by_cpu_;
        return result;
    }

private:
    static constexpr int64_t everyone = INT64_MIN;
    static constexpr int whole_line = -1;

    struct Who {
        int group;
        int64_t party;
        int offset;

        bool operator<(const Who& other) const {
            return std::tie(group, party, offset) <
                   std::tie(other.group, other.party, other.offset);
        }
    };

    int group_of(const LineAccess& access) const { return by_process_ ? access.pid : 0; }
    int64_t party_of(const LineAccess& access) const { return perfx::party_of(access, by_cpu_); }

    double of_others(const Who& who, int unit, uint64_t Uses::*count) const {
        return static_cast<double>(in_unit_.at({who.group, everyone, unit}).*count -
                                   in_unit_.at({who.group, who.party, unit}).*count);
    }

    // Some other party's write took the line away, each as often as it writes. If that party
    // never writes the datum that the load wants, padding would have spared the load.
    SharingEvidence by_contention(const Who& who, const Uses& own) const {
        const double all = of_others(who, whole_line, &Uses::writes);
        if (all == 0)
            return {};
        const double needed = of_others(who, units_[who.offset], &Uses::writes_of_writers) / all;
        const auto hits = static_cast<double>(own.hits);
        return {hits * (1 - needed), hits * needed};
    }

    // For a line whose contended loads are all its only writer's.
    SharingEvidence by_writes(const Who& who, const Uses& own) const {
        if (of_others(who, whole_line, &Uses::all) == 0)
            return {};
        const auto writes = static_cast<double>(own.writes);
        return of_others(who, units_[who.offset], &Uses::all) > 0 ? SharingEvidence{0, writes}
                                                                  : SharingEvidence{writes, 0};
    }

    LineVerdict weigh(SharingEvidence (Judge::*evidence_of)(const Who&, const Uses&) const) const {
        LineVerdict result;
        for (const auto& [who, own] : at_offset_) {
            const SharingEvidence evidence = (this->*evidence_of)(who, own);
            result.whole.add(evidence);
            result.of_offset[who.offset].add(evidence);
        }
        return result;
    }

    std::string reason(std::string_view verdict) const {
        if (verdict != "unknown")
            return reason_for(verdict, by_cpu_);
        const std::string_view party = by_cpu_ ? "CPU" : "thread";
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
    std::map<Who, Uses> at_offset_, in_unit_;
};

}  // namespace

bool are_parties_cpus(std::span<const LineAccess> accesses) {
    return std::ranges::all_of(accesses, [](const LineAccess& access) {
        return access.cpu >= 0 && (access.tid <= 0 || is_kernel_memory(access.data_location()));
    });
}

int64_t party_of(const LineAccess& access, bool by_cpu) {
    // Each CPU has its own thread 0.
    return by_cpu || access.tid <= 0 ? -2 - int64_t{access.cpu} : access.tid;
}

std::string reason_for(std::string_view verdict, bool by_cpu) {
    const std::string_view party = by_cpu ? "CPU" : "thread";
    if (verdict == "false")
        return fmt::format("{}s wait for the line because others write elsewhere in it", party);
    if (verdict == "true")
        return fmt::format("{}s use the very data that others write", party);
    if (verdict == "both")
        return fmt::format("{}s share some of its data, and the rest suffers with it", party);
    return {};
}

std::optional<double> SharingEvidence::false_percent() const {
    const double all = for_false + for_true;
    return all > 0 ? std::optional(100 * for_false / all) : std::nullopt;
}

std::string_view SharingEvidence::verdict() const {
    const auto percent = false_percent();
    if (!percent)
        return "unknown";
    return *percent < minor_percent ? "true" : *percent > 100 - minor_percent ? "false" : "both";
}

PaddingAdvice LineVerdict::padding() const {
    const std::string_view party = by_cpu ? "CPU" : "thread", kind = whole.verdict();
    if (kind == "false")
        return {"Padding would help.",
                fmt::format("Move the data that each {} writes to a cache line of its own, by "
                            "padding or aligning it.",
                            party)};
    if (kind == "true")
        return {"Padding would not help.",
                fmt::format("The {0}s want the same data, wherever it lies. Write it less often, "
                            "or give each {0} a copy of its own.",
                            party)};
    if (kind == "both")
        return {"Padding would help in part.",
                fmt::format("About {:.0f}% of the contention is for data that only shares the "
                            "line, and padding would end that. The rest is for data that the {}s "
                            "do share.",
                            whole.false_percent().value_or(0), party)};
    if (is_of_watchpoints)
        return {"The watchpoints do not show whether padding would help.",
                "Give each datum a watchpoint of its own, as wide as it is, and one for writes "
                "beside any with rw."};
    return {"The samples do not show whether padding would help.",
            fmt::format("That takes samples of two {}s on the line, one of which writes it. Record "
                        "loads and stores for longer, on every CPU.",
                        party)};
}

LineVerdict judge_line(std::span<const LineAccess> accesses, std::span<const uint8_t> units) {
    return Judge(accesses, units).verdict();
}

}  // namespace perfx
