// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/line_details.h"

#include <numeric>

#include "analysis/allocations/allocation_index.h"
#include "analysis/c2c/byte_verdict.h"
#include "base/parallel.h"
#include "base/percent.h"

namespace perfx {
namespace {

auto row_key(const LineAccess& access, Coalescing by) {
    const bool with_binary = (by.dso || by.iaddr) && access.code != nullptr;
    return std::tuple(access.offset, by.pid || by.tid ? access.pid : 0, by.tid ? access.tid : 0,
                      with_binary ? access.code->binary->number : 0,
                      by.iaddr ? access.code_location().symbol_address : 0);
}

// So that whichever access is first in a row, it is the same on every run.
auto tie_breaker(const LineAccess& access) {
    return std::tuple(access.pid, access.tid, access.address, access.ip, access.comm, access.mode,
                      access.data != nullptr ? access.data->since : Moment(), access.first_time,
                      access.sampled_address,
                      access.allocation != nullptr ? access.allocation->first_time : 0,
                      access.kinds, access.code != nullptr ? access.code->since : Moment());
}

// The keys are worked out before sorting, since a row's key is in a mapping, far from the access.
struct RankedAccess {
    decltype(row_key(LineAccess(), Coalescing())) row;
    std::pair<int, int> thread;
    size_t index;
};

std::vector<RankedAccess> ranks_of(LineAccesses accesses, Coalescing by) {
    std::vector<RankedAccess> ranks;
    ranks.reserve(accesses.size());
    for (const LineAccess& access : accesses)
        ranks.push_back({row_key(access, by), {access.pid, access.tid}, ranks.size()});
    return ranks;
}

void sort_ranks(std::span<RankedAccess> ranks, LineAccesses accesses) {
    std::sort(ranks.begin(), ranks.end(), [&](const RankedAccess& a, const RankedAccess& b) {
        const auto first = std::tie(a.row, a.thread) <=> std::tie(b.row, b.thread);
        return std::is_neq(first) ? std::is_lt(first)
                                  : tie_breaker(accesses[a.index]) < tie_breaker(accesses[b.index]);
    });
}

// Groups the accesses by offset, in place, and returns the groups.
std::vector<std::span<LineAccess>> group_by_offset(std::span<LineAccess> accesses) {
    std::array<size_t, 256> ends{}, next{};
    for (const LineAccess& access : accesses)
        ends[access.offset]++;
    std::exclusive_scan(ends.begin(), ends.end(), next.begin(), size_t{0});
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    std::vector<std::span<LineAccess>> groups;
    for (size_t offset = 0, first = 0; offset < ends.size(); first = ends[offset++]) {
        while (next[offset] < ends[offset]) {
            LineAccess& access = accesses[next[offset]];
            std::swap(access, accesses[next[access.offset]++]);
        }
        if (ends[offset] > first)
            groups.push_back(accesses.subspan(first, ends[offset] - first));
    }
    return groups;
}

void sort_accesses(std::span<LineAccess> accesses, Coalescing by) {
    std::vector<RankedAccess> order = ranks_of(accesses, by);
    sort_ranks(order, accesses);
    // Each cycle of the permutation is followed once, so the accesses are never held twice.
    for (size_t first = 0; first < order.size(); first++) {
        const LineAccess held = accesses[first];
        for (size_t to = first; order[to].index != to;) {
            const size_t from = std::exchange(order[to].index, to);
            accesses[to] = from == first ? held : accesses[from];
            to = from;
        }
    }
}

// The offset comes first in the order, so a long line is sorted as a part for each offset.
void sort_lines(std::vector<DetailedLine>& lines, Coalescing by, unsigned jobs) {
    constexpr size_t long_line = 1024;
    std::vector<std::vector<std::span<LineAccess>>> groups(lines.size());
    parallel_for(lines.size(), jobs, [&](size_t i, unsigned) {
        if (lines[i].accesses.size() < long_line)
            sort_accesses(lines[i].accesses, by);
        else
            groups[i] = group_by_offset(lines[i].accesses);
    });
    std::vector<std::span<LineAccess>> parts;
    for (const auto& own : groups)
        parts.insert(parts.end(), own.begin(), own.end());
    parallel_for(parts.size(), jobs, [&](size_t i, unsigned) { sort_accesses(parts[i], by); });
}

template <typename KeyOf>
std::vector<LineAccesses> runs_by(LineAccesses accesses, const KeyOf& key_of) {
    std::vector<LineAccesses> runs;
    for (size_t first = 0, i = 1; i <= accesses.size(); i++) {
        if (i == accesses.size() || key_of(accesses[i]) != key_of(accesses[first])) {
            runs.push_back(accesses.subspan(first, i - first));
            first = i;
        }
    }
    return runs;
}

// Gathers the ids that are known. It drops most repeats as they come, and the rest by sorting.
class IdList {
public:
    IdList() { recent_.fill(-1); }

    void add(int id) {
        if (id >= 0 && std::exchange(recent_[static_cast<size_t>(id) % recent_.size()], id) != id)
            ids_.push_back(id);
    }
    std::set<int> distinct() {
        std::sort(ids_.begin(), ids_.end());
        return {ids_.begin(), std::unique(ids_.begin(), ids_.end())};
    }

private:
    std::array<int, 251> recent_;
    std::vector<int> ids_;
};

bool is_same_datum(const DataName& a, const DataName& b) {
    return a.owner() == b.owner() && a.object_start() == b.object_start() &&
           a.instance == b.instance && a.field_type == b.field_type &&
           (a.field_type.empty() || a.field == b.field);
}

// An array that is entered in its middle is another member of a union, over the same bytes.
bool lies_over(const DataName& name, const DataName& last) {
    const size_t index = name.field.rfind('[');
    return name.field.ends_with(']') && !name.field.ends_with("[0]") &&
           last.field.compare(0, index + 1, name.field, 0, index + 1) != 0;
}

void name_further_fields(DetailedLine& line, const LineAccess& access, unsigned width,
                         DataNamer& namer) {
    const DataName* last = line.names.at(access.offset);
    for (unsigned offset = access.offset + 1; offset < access.offset + width; offset++) {
        const DataName& name = namer.name_of(access, offset);
        const bool is_padding = !name.type.empty() && name.field_type.empty();
        if (!name.field.empty() && !is_padding && !is_same_datum(name, *last) &&
            !lies_over(name, *last))
            last = line.names[offset] = &name;
    }
}

void name_offsets(DetailedLine& line, const HitMeasure& measure, DataNamer& namer) {
    std::pair<int, uint64_t> best = {-1, 0};
    for (const LineAccesses run : line.by_offset()) {
        const LineAccess* namesake = run.data();
        const DataName* name = &namer.name_of(*namesake);
        for (const LineAccess& access : run) {
            if (access.data == namesake->data && access.address == namesake->address &&
                name->allocation == nullptr && !name->variable.empty())
                continue;
            const DataName& other = namer.name_of(access);
            if (how_telling(other) > how_telling(*name))
                std::tie(namesake, name) = std::pair(&access, &other);
        }
        line.names[run[0].offset] = name;
        line.namesakes.push_back(*namesake);
        name_further_fields(line, *namesake, widest_of(run), namer);
        if (const std::pair merit(how_telling(*name), AccessSums(run, measure).hits); merit > best)
            std::tie(best, line.chief, line.name) = std::tuple(merit, *namesake, name);
    }
}

void judge(DetailedLine& line, LineEvidence evidence) {
    const auto is_one_datum = [&](const LineAccess& access) {
        return access.width == 1 || (!line.names.at(access.offset)->field_type.empty() &&
                                     line.fields_of({&access, 1}).size() == 1);
    };
    if (evidence != LineEvidence::data_sources) {
        line.verdict = judge_by_bytes(line, is_timed(evidence) ? IsOneDatum() : is_one_datum);
        return;
    }
    std::array<uint8_t, 256> units{};
    for (const auto& [offset, name] : line.names)
        units[offset] = offset - std::min<uint64_t>(offset, name->offset_in_field);
    line.verdict = judge_line(line.accesses, units);
}

}  // namespace

AccessSums::AccessSums(LineAccesses accesses, const HitMeasure& measure) {
    for (const LineAccess& access : accesses) {
        counts.add(access.kinds, access.samples);
        hit_weight += access.is(measure.kinds) ? access.weight : 0;
    }
    hits = counts.sum(measure.kinds);
}

std::optional<double> AccessSums::mean_hit_weight() const {
    if (hit_weight == 0)
        return std::nullopt;
    return static_cast<double>(hit_weight) / static_cast<double>(hits);
}

AccessParties::AccessParties(LineAccesses accesses, const Topology& topology) {
    IdList all_pids, all_cpus, all_tids, all_readers, all_writers;
    for (const LineAccess& access : accesses) {
        all_pids.add(access.pid);
        all_cpus.add(access.cpu);
        all_tids.add(access.tid);
        if (access.is(tally::bit(tally::loads)))
            all_readers.add(access.tid);
        if (access.is(tally::writes))
            all_writers.add(access.tid);
    }
    pids = all_pids.distinct();
    cpus = all_cpus.distinct();
    tids = all_tids.distinct();
    readers = all_readers.distinct();
    writers = all_writers.distinct();
    for (const int cpu : cpus) {
        if (const auto node = topology.node_of_cpu(cpu))
            nodes.insert(static_cast<int>(*node));
    }
}

unsigned widest_of(LineAccesses accesses) {
    return std::ranges::max(accesses, {}, &LineAccess::width).width;
}

std::optional<uint64_t> DetailedLine::address() const {
    return chief.address != 0 ? std::optional(chief.address - chief.offset) : std::nullopt;
}

std::optional<uint64_t> DetailedLine::mapping_offset() const {
    const std::optional<uint64_t>& offset = name->mapping_offset;
    return offset ? std::optional(*offset - std::min<uint64_t>(*offset, chief.offset))
                  : std::nullopt;
}

std::vector<std::string> DetailedLine::owners() const {
    std::vector<std::string> found;
    for (const auto& [offset, one] : names) {
        if (!one->owner().empty() && std::ranges::count(found, one->owner()) == 0)
            found.push_back(one->owner());
    }
    return found;
}

std::vector<const DataName*> DetailedLine::allocations() const {
    std::vector<const DataName*> found;
    for (const auto& [offset, one] : names) {
        // An object that overlaps the one before took its place, and did not lie beside it.
        if (one->object_start() != 0 &&
            (found.empty() || (one->allocation->pid == found.back()->allocation->pid &&
                               one->allocation->low >= found.back()->allocation->end)))
            found.push_back(one);
    }
    return found;
}

std::vector<LineAccesses> DetailedLine::by_offset() const {
    return runs_by(accesses, [](const LineAccess& access) { return access.offset; });
}

std::vector<std::string> DetailedLine::fields_of(LineAccesses run) const {
    const unsigned end = run[0].offset + widest_of(run);
    auto next = names.find(run[0].offset);
    const DataName* last = next->second;
    std::vector<std::string> fields = {last->field};
    for (next++; next != names.end() && next->first < end; next++) {
        if (!next->second->field.empty() && !is_same_datum(*next->second, *last))
            fields.push_back((last = next->second)->field);
    }
    return fields;
}

std::vector<LineAccesses> DetailedLine::by_code(Coalescing coalescing) const {
    return runs_by(accesses, [&](const LineAccess& access) { return row_key(access, coalescing); });
}

void ContentionReport::add_lines(RankedLines ranked, DataNamer& namer) {
    line_count = ranked.line_count;
    for (ContendedLine& found : ranked.lines) {
        // The file changed between the passes.
        if (found.accesses.empty())
            continue;
        DetailedLine& line = lines.emplace_back();
        line.physical = found.physical;
        if (found.physical)
            line.node = session.topology().node_of_memory(*found.physical);
        line.accesses = std::move(found.accesses);
    }
    const unsigned jobs = session.options().read.jobs;
    sort_lines(lines, coalescing, jobs);
    for (const DetailedLine& line : lines)
        namer.find_objects(line.accesses);
    for (DetailedLine& line : lines)
        name_offsets(line, measure, namer);
    parallel_for(lines.size(), jobs, [&](size_t i, unsigned) { judge(lines[i], evidence()); });
}

double ContentionReport::share_of(const AccessSums& sums) const {
    return evidence() == LineEvidence::data_sources
               ? percent_of(sums.hits, hits())
               : percent_of(sums.hit_weight, totals.overlap.hits.period);
}

double ContentionReport::share_of_time(uint64_t weight) const {
    return percent_of(weight, totals.overlap.all.period);
}

bool ContentionReport::has_ips_after_accesses() const {
    // An x86 watchpoint traps once its instruction is done, and Arm's before.
    const std::string& machine = session.recording().features.architecture;
    return evidence() == LineEvidence::watchpoints &&
           (machine.starts_with("x86") || machine.ends_with("86"));
}

std::vector<std::string> ContentionReport::event_names() const {
    std::vector<std::string> names;
    std::set<std::string_view> seen;
    for (const RecordedEvent& event : session.recording().events.all()) {
        const bool is_used = evidence() == LineEvidence::data_sources
                                 ? event.takes_samples() && event.has(PERF_SAMPLE_DATA_SRC)
                             : is_timed(evidence())
                                 ? event.times_accesses() || event.has_nearby_stores()
                                 : is_watchpoint(event);
        if (is_used && seen.insert(event.name).second)
            names.push_back(event.name);
    }
    return names;
}

}  // namespace perfx
