// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/line_details.h"

#include "base/parallel.h"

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
                      access.data != nullptr ? access.data->since : Moment());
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

// The kernel can reach a page by its direct map, which names less than a process's mapping does.
int how_telling(const DataName& name) {
    return !name.field.empty() ? 3 : name.mapping_offset ? 2 : !name.mapping.empty() ? 1 : 0;
}

void name_offsets(DetailedLine& line, const HitMeasure& measure, DataNamer& namer) {
    std::pair<int, uint64_t> best = {-1, 0};
    for (const LineAccesses run : line.by_offset()) {
        const LineAccess* namesake = run.data();
        const DataName* name = &namer.name_of(namesake->data_location());
        for (const LineAccess& access : run) {
            if (access.data == namesake->data && access.address == namesake->address)
                continue;
            const DataName& other = namer.name_of(access.data_location());
            if (how_telling(other) > how_telling(*name))
                std::tie(namesake, name) = std::pair(&access, &other);
        }
        line.names[run[0].offset] = name;
        if (const std::pair merit(how_telling(*name), AccessSums(run, measure).hits); merit > best)
            std::tie(best, line.chief, line.name) = std::tuple(merit, *namesake, name);
    }
}

void judge(DetailedLine& line) {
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
    for (const LineAccess& access : accesses) {
        if (access.pid >= 0)
            pids.insert(access.pid);
        if (access.cpu >= 0)
            cpus.insert(access.cpu);
        if (access.tid < 0)
            continue;
        tids.insert(access.tid);
        if (access.is(tally::bit(tally::loads)))
            readers.insert(access.tid);
        if (access.is(tally::writes))
            writers.insert(access.tid);
    }
    for (const int cpu : cpus) {
        if (const auto node = topology.node_of_cpu(cpu))
            nodes.insert(static_cast<int>(*node));
    }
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

std::vector<LineAccesses> DetailedLine::by_offset() const {
    return runs_by(accesses, [](const LineAccess& access) { return access.offset; });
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
    parallel_for(lines.size(), jobs, [&](size_t i, unsigned) {
        std::vector<LineAccess>& accesses = lines[i].accesses;
        std::sort(accesses.begin(), accesses.end(), [&](const LineAccess& a, const LineAccess& b) {
            const auto order = row_key(a, coalescing) <=> row_key(b, coalescing);
            return std::is_neq(order) ? std::is_lt(order) : tie_breaker(a) < tie_breaker(b);
        });
    });
    for (DetailedLine& line : lines)
        name_offsets(line, measure, namer);
    parallel_for(lines.size(), jobs, [&](size_t i, unsigned) { judge(lines[i]); });
}

std::vector<std::string> ContentionReport::event_names() const {
    std::vector<std::string> names;
    std::set<std::string_view> seen;
    for (const RecordedEvent& event : session.recording().events.all()) {
        if (event.takes_samples() && event.has(PERF_SAMPLE_DATA_SRC) &&
            seen.insert(event.name).second)
            names.push_back(event.name);
    }
    return names;
}

}  // namespace perfx
