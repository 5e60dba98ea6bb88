// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/byte_verdict.h"

namespace perfx {
namespace {

// Bytes that get fewer than one in this many of a party's samples are not among those that it uses.
constexpr uint64_t stray_use_part = 100;

struct ByteRange {
    unsigned first, end;

    bool overlaps(const ByteRange& other) const { return first < other.end && other.first < end; }
    bool operator<(const ByteRange& other) const {
        return std::pair(first, end) < std::pair(other.first, other.end);
    }
};

// One party's samples at one range of bytes.
struct RangeUses {
    uint64_t all = 0, writes = 0;
    // A watchpoint does not say what these are.
    uint64_t reads_or_writes = 0;
    // The weights of the hits.
    double reading = 0, writing = 0;
    uint8_t offset = 0;
    // Two parties that are both here may yet use different bytes.
    bool is_vague = false;
};

using PartyRanges = std::map<ByteRange, RangeUses>;

// How the other parties stand to an access, each weighed by its samples that conflict with that.
struct Rivals {
    double elsewhere = 0, on_same_bytes = 0, unknown = 0;

    void add(const PartyRanges& party, const ByteRange& range, bool is_write, bool is_vague,
             double sign) {
        uint64_t conflicts = 0, overlapping = 0, doubtful = 0;
        for (const auto& [other, uses] : party) {
            const uint64_t own = is_write ? uses.all : uses.writes;
            conflicts += own;
            if (!other.overlaps(range))
                continue;
            (is_vague && uses.is_vague ? doubtful : overlapping) += own;
            doubtful += is_write ? 0 : uses.reads_or_writes;
        }
        // One sample proves nothing, unless the party has hardly any others.
        const bool shares = overlapping * stray_use_part >= conflicts &&
                            (overlapping > 1 || overlapping * 2 >= conflicts);
        (shares         ? on_same_bytes
         : doubtful > 0 ? unknown
                        : elsewhere) += sign * static_cast<double>(conflicts);
    }
};

}  // namespace

LineVerdict judge_by_bytes(const DetailedLine& line, const IsOneDatum& is_one_datum) {
    LineVerdict result;
    result.by_cpu = are_parties_cpus(line.accesses);
    result.is_of_watchpoints = is_one_datum != nullptr;
    std::map<int64_t, PartyRanges> parties;
    for (const LineAccess& access : line.accesses) {
        // An access of unknown width reaches back to the start of its field.
        const uint64_t back = access.width > 0 ? 0 : line.names.at(access.offset)->offset_in_field;
        const ByteRange range = {
            access.offset - static_cast<unsigned>(std::min<uint64_t>(back, access.offset)),
            access.offset + std::max<unsigned>(access.width, 1)};
        RangeUses& uses = parties[party_of(access, result.by_cpu)][range];
        const bool writes = access.is(tally::writes);
        uses.all += access.samples;
        uses.writes += writes ? access.samples : 0;
        uses.reads_or_writes += access.is(tally::bit(tally::load_or_store)) ? access.samples : 0;
        (writes ? uses.writing : uses.reading) += static_cast<double>(access.weight);
        uses.offset = access.offset;
        uses.is_vague = is_one_datum && !is_one_datum(access);
        result.of_offset[access.offset];
    }

    // There can be thousands of parties, so each range is held against them all only once.
    std::map<std::tuple<ByteRange, bool, bool>, Rivals> known;
    const auto everyone = [&](const ByteRange& range, bool is_write, bool is_vague) {
        const auto [entry, is_new] = known.try_emplace({range, is_write, is_vague});
        for (auto party = parties.begin(); is_new && party != parties.end(); party++)
            entry->second.add(party->second, range, is_write, is_vague, 1);
        return entry->second;
    };
    // A read waits for the others' writes, and a write for all their accesses.
    double unknown = 0;
    for (const auto& [party, ranges] : parties) {
        for (const auto& [range, uses] : ranges) {
            for (const bool is_write : {false, true}) {
                const double weight = is_write ? uses.writing : uses.reading;
                if (weight == 0)
                    continue;
                Rivals rivals = everyone(range, is_write, uses.is_vague);
                rivals.add(ranges, range, is_write, uses.is_vague, -1);
                const double all =
                    std::max(rivals.elsewhere + rivals.on_same_bytes + rivals.unknown, 1.0);
                const SharingEvidence evidence = {weight * (rivals.elsewhere / all),
                                                  weight * (rivals.on_same_bytes / all)};
                unknown += weight * (rivals.unknown / all);
                result.whole.add(evidence);
                result.of_offset[uses.offset].add(evidence);
            }
        }
    }
    if (unknown > result.whole.for_false + result.whole.for_true)
        result.whole = {};
    result.reason = reason_for(result.whole.verdict(), result.by_cpu);
    if (result.reason.empty())
        result.reason = is_one_datum ? "a watchpoint does not say which of its bytes were used, "
                                       "nor with rw whether they were written"
                                     : "no time was sampled at the accesses that conflict";
    return result;
}

}  // namespace perfx
