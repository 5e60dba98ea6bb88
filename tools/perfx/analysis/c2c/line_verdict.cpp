// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/line_verdict.h"

#include <fmt/core.h>

#include "base/key_table.h"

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
        KeyNumbers numbers;
        for (const LineAccess& access : accesses) {
            const Who who = {group_of(access), access.offset, party_of(access)};
            const auto [number, is_new] =
                numbers[std::array{static_cast<uint64_t>(who.group) << 8 | who.offset,
                                   static_cast<uint64_t>(who.party)}];
            if (is_new)
                users_.push_back({who});
            users_[number].own.add(access);
        }
        std::sort(users_.begin(), users_.end(),
                  [](const User& a, const User& b) { return a.who < b.who; });
        for_each_run(users_, &Who::group, [&](std::span<User> group) { count_others(group); });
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
    struct Who {
        int group;
        uint8_t offset;
        int64_t party;

        bool operator<(const Who& other) const {
            return std::tie(group, party, offset) <
                   std::tie(other.group, other.party, other.offset);
        }
    };

    // The sums over one datum.
    struct UnitUses {
        uint64_t all = 0;
        uint64_t writes = 0;
        // All the writes to the line, by those who write this.
        uint64_t writes_of_writers = 0;
    };

    // One party at one offset, and what the other parties of its group did.
    struct User {
        Who who;
        Uses own = {};
        uint64_t others_in_line = 0, others_writes = 0;
        uint64_t others_in_unit = 0, writes_of_other_writers = 0;
    };

    int group_of(const LineAccess& access) const { return by_process_ ? access.pid : 0; }
    int64_t party_of(const LineAccess& access) const { return perfx::party_of(access, by_cpu_); }

    template <typename Part, typename Visit>
    static void for_each_run(std::span<User> users, Part Who::*part, const Visit& visit) {
        for (size_t first = 0, end = 0; first < users.size(); first = end) {
            while (end < users.size() && users[end].who.*part == users[first].who.*part)
                end++;
            visit(users.subspan(first, end - first));
        }
    }

    // Each user first gets its own party's sums, which are then taken from the group's.
    void count_others(std::span<User> group) {
        UnitUses line;
        for_each_run(group, &Who::party, [&](std::span<User> party) {
            UnitUses own_line;
            for (const User& user : party) {
                for (UnitUses* sums : {&own_line, &line, &of_party_[units_[user.who.offset]]}) {
                    sums->all += user.own.all;
                    sums->writes += user.own.writes;
                }
            }
            for (User& user : party) {
                UnitUses& unit = of_party_[units_[user.who.offset]];
                unit.writes_of_writers =
                    unit.writes * stray_part < own_line.writes ? 0 : own_line.writes;
                user = {user.who,        user.own, own_line.all,
                        own_line.writes, unit.all, unit.writes_of_writers};
            }
            for (const User& user : party) {
                const uint8_t unit = units_[user.who.offset];
                const UnitUses own = std::exchange(of_party_[unit], {});
                of_group_[unit].all += own.all;
                of_group_[unit].writes_of_writers += own.writes_of_writers;
            }
        });
        for (User& user : group) {
            const UnitUses& unit = of_group_[units_[user.who.offset]];
            user.others_in_line = line.all - user.others_in_line;
            user.others_writes = line.writes - user.others_writes;
            user.others_in_unit = unit.all - user.others_in_unit;
            user.writes_of_other_writers = unit.writes_of_writers - user.writes_of_other_writers;
        }
        for (const User& user : group)
            of_group_[units_[user.who.offset]] = {};
    }

    // Some other party's write took the line away, each as often as it writes. If that party
    // never writes the datum that the load wants, padding would have spared the load.
    static SharingEvidence by_contention(const User& user) {
        if (user.others_writes == 0)
            return {};
        const double needed = static_cast<double>(user.writes_of_other_writers) /
                              static_cast<double>(user.others_writes);
        const auto hits = static_cast<double>(user.own.hits);
        return {hits * (1 - needed), hits * needed};
    }

    // For a line whose contended loads are all its only writer's.
    static SharingEvidence by_writes(const User& user) {
        if (user.others_in_line == 0)
            return {};
        const auto writes = static_cast<double>(user.own.writes);
        return user.others_in_unit > 0 ? SharingEvidence{0, writes} : SharingEvidence{writes, 0};
    }

    LineVerdict weigh(SharingEvidence (*evidence_of)(const User&)) const {
        LineVerdict result;
        for (const User& user : users_) {
            const SharingEvidence evidence = evidence_of(user);
            result.whole.add(evidence);
            result.of_offset[user.who.offset].add(evidence);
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
    // In the order of Who.
    std::vector<User> users_;
    // By unit. Both are all zeros between the calls of count_others().
    std::array<UnitUses, 256> of_party_{}, of_group_{};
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
