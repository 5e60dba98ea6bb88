// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/overlap.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

namespace perfx {
namespace {

constexpr double shortest_turn_ns = 10e6;
// At a low rate, only longer turns can be told from contention.
constexpr double fewest_ticks_in_turn = 16;
// The shares of a line are taken from this many samples on each side.
constexpr size_t nearby_uses = 64;
// A pause ends a stretch if it is this many times as long as is usual for that many meetings.
constexpr double pause_factor = 12;
constexpr size_t nearby_meetings = 16;

struct PartyUse : LineUse {
    uint32_t party;
};

// The numbers of samples of one kind that each party has in a window.
class PartyCounts {
public:
    explicit PartyCounts(size_t parties) : counts_(parties) {}

    void add(uint32_t party, double change) {
        squares_ += change * (2 * counts_[party] + change);
        counts_[party] += change;
        sum_ += change;
    }
    double of(uint32_t party) const { return counts_[party]; }
    double of_others(uint32_t party) const { return sum_ - of(party); }
    // The count of the party that a random one of the others' samples belongs to.
    double of_typical_other(uint32_t party) const {
        return (squares_ - of(party) * of(party)) / std::max(of_others(party), 1.0);
    }
    // How many parties with equal shares would be as diverse.
    double effective_parties() const { return squares_ > 0 ? sum_ * sum_ / squares_ : 1; }

private:
    std::vector<double> counts_;
    double sum_ = 0, squares_ = 0;
};

// What some consecutive samples say. Only meetings across less than half a turn are counted.
struct Tally {
    double score = 0;
    // The same against turns that are a quarter as long.
    double short_turn_score = 0;
    double samples = 0;
    // The samples that closely follow one of their own party's.
    double repeats = 0;
    // By whether the party with the lower number came first.
    std::array<double, 2> meetings = {};
    // The meetings in which a party was back on the line within less than a turn.
    double returns = 0;
    // Those in which one thread is known to have run while the other was sampled.
    double in_parallel = 0;
    // The distinct writes in them.
    double writes = 0;

    void add(const Tally& other) {
        score += other.score;
        short_turn_score += other.short_turn_score;
        samples += other.samples;
        repeats += other.repeats;
        meetings = {meetings[0] + other.meetings[0], meetings[1] + other.meetings[1]};
        returns += other.returns;
        in_parallel += other.in_parallel;
        writes += other.writes;
    }

    bool is_suggestive() const {
        return score > 1 && std::min(meetings[0], meetings[1]) >= 1 && writes >= 3 &&
               in_parallel >= 3 && short_turn_score > -2;
    }

    bool is_convincing(bool is_of_clock, size_t parties) const {
        const double all = meetings[0] + meetings[1];
        // A stray sample makes two meetings, and one write.
        if (all < 6 || writes < 4)
            return false;
        // Threads that sleep while they wait for their turn never run in parallel.
        if (is_of_clock ? in_parallel < std::max(3.0, all / 20) : returns < 3)
            return false;
        // A line that is used only around a handover passes one way, and does not come back soon.
        const double expected_returns =
            all * std::max(repeats, all / static_cast<double>(parties - 1)) / samples;
        if (std::min(meetings[0], meetings[1]) < all / 10 ||
            (expected_returns >= 2 && returns < expected_returns / 4))
            return false;
        return short_turn_score > 0;
    }
};

// The chances that a sample is a meeting, from the parties' shares of the samples near it.
struct MeetingOdds {
    double own, others, typical_other;

    // `handover` is the chance that a turn has ended within the gap.
    double log_ratio(bool is_meeting, double handover) const {
        const double at_once = others / (others + own);
        const double in_turn =
            typical_other * handover / (typical_other * handover + own * (1 - handover));
        if (handover >= 0.5 || in_turn >= at_once)
            return 0;
        return std::log(is_meeting ? at_once / in_turn : (1 - at_once) / (1 - in_turn));
    }
};

// Walks a line's samples in order, and says what each adds.
class MeetingFinder {
public:
    struct Step {
        Tally tally;
        // The time of the sample that this one meets, unless an earlier one has met that.
        std::optional<uint64_t> met;
    };

    MeetingFinder(std::span<const PartyUse> uses, size_t parties, const OverlapRules& rules,
                  double turn)
        : uses_(uses),
          rules_(rules),
          turn_(turn),
          all_(parties),
          reads_(parties),
          writes_(parties),
          latest_(parties) {
        for (size_t i = 0; i < nearby_uses; i++)
            count(i, 1);
    }

    Step next() {
        count(at_ + nearby_uses, 1);
        if (at_ > nearby_uses)
            count(at_ - nearby_uses - 1, -1);
        const PartyUse& use = uses_[at_];
        const PartyUse*& own = latest_[use.party];
        const PartyUse* rival = use.writes && at_ > 0 ? &use - 1 : latest_write_;
        if (rival != nullptr && own != nullptr && own >= rival)
            rival = nullptr;

        Step step;
        step.tally.samples = 1;
        step.tally.repeats = own != nullptr && gap(*own, use) < turn_ / 2 ? 1 : 0;
        if (rival == nullptr && own != nullptr) {
            add_scores(*own, use, step.tally);
        } else if (rival != nullptr && can_contend(*rival, use)) {
            add_scores(*rival, use, step.tally);
            if (latest_met_ == nullptr || rival > latest_met_) {
                step.met = rival->time;
                latest_met_ = rival;
                add_meeting(*rival, use, own, step.tally);
            }
        }
        own = &use;
        latest_write_ = use.writes ? &use : latest_write_;
        at_++;
        return step;
    }

private:
    static double gap(const PartyUse& earlier, const PartyUse& later) {
        return static_cast<double>(later.time - earlier.time);
    }
    static bool can_contend(const PartyUse& a, const PartyUse& b) {
        return (a.cpu != b.cpu || a.cpu < 0) && (a.tid != b.tid || a.tid <= 0);
    }
    static double trust_in(const PartyUse& a, const PartyUse& b) {
        return a.is_exact && b.is_exact ? 1 : 0.5;
    }

    void count(size_t index, double change) {
        if (index >= uses_.size())
            return;
        all_.add(uses_[index].party, change);
        (uses_[index].writes ? writes_ : reads_).add(uses_[index].party, change);
    }

    void add_scores(const PartyUse& earlier, const PartyUse& use, Tally& tally) const {
        const bool is_meeting = earlier.party != use.party;
        const PartyCounts& rivals = use.writes ? all_ : writes_;
        if (!is_meeting && rivals.of_others(use.party) == 0)
            return;
        const MeetingOdds odds = {std::max(all_.of(use.party) - 1, 1.0),
                                  std::max(rivals.of_others(use.party), 1.0),
                                  std::max(rivals.of_typical_other(use.party), 1.0)};
        // All readers meet the same write, and so have one vote between them.
        const double vote = trust_in(earlier, use) / (use.writes ? 1 : reads_.effective_parties());
        // Two CPUs' clocks can tick almost together, which makes no handover less likely.
        const double handover =
            std::max(gap(earlier, use), static_cast<double>(rules_.tick)) / turn_;
        tally.score = vote * odds.log_ratio(is_meeting, handover);
        tally.short_turn_score = vote * odds.log_ratio(is_meeting, 4 * handover);
    }

    void add_meeting(const PartyUse& rival, const PartyUse& use, const PartyUse* own,
                     Tally& tally) {
        if (gap(rival, use) >= turn_ / 2)
            return;
        const double trust = trust_in(rival, use);
        tally.meetings[rival.party < use.party ? 0 : 1] = trust;
        tally.returns = own != nullptr && gap(*own, use) < 0.8 * turn_ ? trust : 0;
        for (const PartyUse* one : {&rival, &use}) {
            if (one->writes && (counted_write_ == nullptr || one > counted_write_)) {
                tally.writes += one->is_exact ? 1 : 0.5;
                counted_write_ = one;
            }
        }
        // The rarer party may only be stepping in while the other waits at a barrier.
        const bool is_rarer = all_.of(use.party) <= all_.of(rival.party);
        const PartyUse &rare = is_rarer ? use : rival, &common = is_rarer ? rival : use;
        if (rules_.runs != nullptr && rules_.runs->was_running(common.tid, common.cpu, rare.time))
            tally.in_parallel = trust;
    }

    const std::span<const PartyUse> uses_;
    const OverlapRules& rules_;
    const double turn_;
    PartyCounts all_, reads_, writes_;
    size_t at_ = 0;
    // This is by party.
    std::vector<const PartyUse*> latest_;
    const PartyUse *latest_write_ = nullptr, *latest_met_ = nullptr, *counted_write_ = nullptr;
};

// Numbers the parties, and makes one use of a sample and the stores that were found beside it.
size_t number_parties(std::span<const LineUse> uses, bool by_cpu, uint64_t tick,
                      std::vector<PartyUse>& numbered) {
    std::unordered_map<int64_t, size_t> latest;
    for (const LineUse& use : uses) {
        // Each CPU has its own thread 0.
        const int64_t id = by_cpu || use.tid <= 0 ? INT32_MIN + int64_t{use.cpu} : use.tid;
        const auto [entry, is_new] = latest.try_emplace(id, numbered.size());
        if (is_new) {
            numbered.push_back({use, static_cast<uint32_t>(latest.size() - 1)});
        } else if (PartyUse& before = numbered[entry->second]; use.time - before.time > tick / 4) {
            entry->second = numbered.size();
            numbered.push_back({use, before.party});
        } else {
            before.is_exact = before.writes == use.writes ? before.is_exact || use.is_exact
                              : use.writes                ? use.is_exact
                                                          : before.is_exact;
            before.writes |= use.writes;
        }
    }
    return latest.size();
}

// Whether the pause after this meeting is far longer than those on one side of it. A party that is
// seldom sampled makes meetings in pairs, so what is usual is measured over two pauses.
bool ends_stretch(const std::vector<uint64_t>& times, size_t index, double turn) {
    if (index + 1 == times.size())
        return true;
    const auto pause = static_cast<double>(times[index + 1] - times[index]);
    const auto is_far_longer_than = [&](size_t first, size_t last) {
        size_t spans = 0, shorter = 0;
        for (size_t i = first; i + 2 <= last; i++, spans++)
            shorter += static_cast<double>(times[i + 2] - times[i]) * pause_factor < pause ? 1 : 0;
        return spans >= 3 && 2 * shorter > spans;
    };
    return pause > turn / 4 &&
           (is_far_longer_than(index - std::min(index, nearby_meetings), index) ||
            is_far_longer_than(index + 1, std::min(index + 1 + nearby_meetings, times.size() - 1)));
}

}  // namespace

bool Overlap::covers(uint64_t time) const {
    const auto stretch = std::ranges::lower_bound(stretches, time, {}, &Stretch::last);
    return stretch != stretches.end() && stretch->first <= time;
}

Overlap find_overlap(std::span<const LineUse> uses, bool by_cpu, const OverlapRules& rules) {
    if (uses.size() < OverlapRules::fewest_samples || std::ranges::none_of(uses, &LineUse::writes))
        return {};
    std::vector<PartyUse> numbered;
    const size_t parties = number_parties(uses, by_cpu, rules.tick, numbered);
    if (parties < 2)
        return {};
    const auto tick = static_cast<double>(rules.tick);
    const double turn = std::max(shortest_turn_ns, fewest_ticks_in_turn * tick);

    // Walking the samples twice takes far less memory than keeping each one's tally.
    std::vector<uint64_t> meetings;
    MeetingFinder first_walk(numbered, parties, rules, turn);
    for (const PartyUse& use : numbered) {
        if (first_walk.next().met)
            meetings.push_back(use.time);
    }

    const double one_handover = std::log(turn / tick) + 1;
    Overlap result = {{}, one_handover};
    Tally whole, total, tally;
    Stretch stretch = {};
    bool is_open = false;
    MeetingFinder walk(numbered, parties, rules, turn);
    for (size_t i = 0, meeting = 0; meeting < meetings.size(); i++) {
        const MeetingFinder::Step step = walk.next();
        const uint64_t time = numbered[i].time;
        if (step.met && !is_open) {
            stretch.first = static_cast<double>(time - *step.met) < turn ? *step.met : time;
            tally = {};
            is_open = true;
        }
        tally.add(step.tally);
        whole.add(step.tally);
        if (!step.met || !ends_stretch(meetings, meeting++, turn))
            continue;
        is_open = false;
        if (tally.score > one_handover) {
            stretch.last = time;
            result.stretches.push_back(stretch);
            result.score += tally.score - one_handover;
            total.add(tally);
        }
    }
    // A CPU is always running, and the kernel's threads are often sampled only once in a row.
    if (by_cpu)
        total.in_parallel = total.meetings[0] + total.meetings[1];
    if (!total.is_convincing(rules.runs != nullptr, parties))
        result = {};
    result.is_suggested = whole.is_suggestive();
    return result;
}

}  // namespace perfx
