// SPDX-License-Identifier: GPL-2.0
#include "symbols/jitdump_finder.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "base/proc_pids.h"
#include "perfdata/compress.h"

namespace perfx {
namespace {

constexpr uint64_t second_in_ns = 1'000'000'000, day_in_ns = 86'400 * second_in_ns;

// The time on the recording's clock at which the clock `other` showed `value`. Clocks drift apart,
// so this draws a line through the readings on either side, or through the outermost ones.
uint64_t interpolate_time(const std::vector<ClockReading>& readings, uint64_t ClockReading::*other,
                          uint64_t value) {
    const auto later = std::ranges::partition_point(
        readings, [&](const ClockReading& each) { return each.*other <= value; });
    const bool is_inside = later != readings.begin() && later != readings.end();
    const ClockReading& from = is_inside ? later[-1] : readings.front();
    const ClockReading& to = is_inside ? *later : readings.back();
    const auto between = [](uint64_t first, uint64_t last) {
        return static_cast<long double>(last) - static_cast<long double>(first);
    };
    const long double rate =
        to.*other > from.*other ? between(from.time, to.time) / between(from.*other, to.*other) : 1;
    return static_cast<uint64_t>(std::clamp(
        static_cast<long double>(from.time) + rate * between(from.*other, value), 0.0L, 1e19L));
}

// Adds a range to the disjoint ones in `used`, and returns whether it overlaps any.
bool reuses_memory(std::map<uint64_t, uint64_t>& used, uint64_t start, uint64_t end) {
    auto next = used.upper_bound(start);
    if (next != used.begin() && std::prev(next)->second > start)
        --next;
    bool overlaps = false;
    for (; next != used.end() && next->first < end; next = used.erase(next)) {
        overlaps = true;
        start = std::min(start, next->first);
        end = std::max(end, next->second);
    }
    used.emplace(start, end);
    return overlaps;
}

// Whether the stored dump `bytes` was made from `file`.
bool is_original_of(std::string_view bytes, const RegularFile& file, const MmapRecord& marker) {
    std::string header(JitDump::header_size, '\0');
    return file.fd && has_inode(file.status, marker.inode) &&
           pread(file.fd.get(), header.data(), header.size(), 0) == std::ssize(header) &&
           bytes.starts_with(header);
}

FoundJitDump no_jitdump(std::string message, std::string hint) {
    FoundJitDump found;
    found.problem = {std::move(message), std::move(hint)};
    return found;
}

FoundJitDump too_large_jitdump(const std::string& path) {
    return no_jitdump(fmt::format("the jitdump {} is too large, or unreadable", path),
                      "record fewer processes, or for a shorter time");
}

}  // namespace

bool is_jitdump_marker(const MmapRecord& map) {
    const std::string_view path = without_deleted(map.path);
    if ((map.protection & PROT_EXEC) == 0 || !path.ends_with(".dump") || !path.starts_with('/'))
        return false;
    const std::string_view name = path.substr(path.rfind('/') + 1);
    return name.starts_with("jit-") && name[4] >= '0' && name[4] <= '9';
}

std::string path_of_jitdump(const MmapRecord& marker) {
    return std::string(without_deleted(marker.path));
}

JitDumpFinder::JitDumpFinder(Recording& recording, const SymbolSources& sources)
    : recording_(recording), locator_(sources) {
    for (const StoredJitDump& each : recording.features.extras.names.jit_dumps)
        stored_[{each.pid, each.path}][each.since] = &each;
}

const StoredJitDump* JitDumpFinder::stored_for(const MmapRecord& marker, uint64_t time) const {
    const auto found = stored_.find({marker.pid, path_of_jitdump(marker)});
    if (found == stored_.end())
        return nullptr;
    const auto later = found->second.upper_bound(time);
    return (later == found->second.begin() ? later : std::prev(later))->second;
}

RegularFile JitDumpFinder::open_on_disk(const MmapRecord& marker) const {
    const std::string path = path_of_jitdump(marker);
    RegularFile file = locator_.open_file(locator_.rooted(path));
    if (locator_.has_symfs() || locator_.written_here() == 0 || marker.inode == 0)
        return file;
    const auto is_it = [&](const RegularFile& each) {
        return each.fd && has_inode(each.status, marker.inode);
    };
    if (is_it(file))
        return file;
    // The process may still be running in a container.
    if (RegularFile own =
            locator_.open_file(proc_directory(marker.pid) + "/root" + normalized_from_root(path));
        is_it(own)) {
        own.supplier = anybody;
        return own;
    }
    if (file.fd)
        return {.fd = {}, .size = 0, .failure = "is not the file that the process wrote"};
    return file;
}

FoundJitDump JitDumpFinder::read(const MmapRecord& marker, const StoredJitDump* stored) {
    const std::string path = path_of_jitdump(marker);
    FoundJitDump found;
    uint64_t damaged = 0;
    const RegularFile file = open_on_disk(marker);
    if (stored != nullptr) {
        std::string bytes = unpack_frame(stored->packed, bytes_left_).value_or("");
        bytes_left_ -= bytes.size();
        const uid_t supplier = is_original_of(bytes, file, marker) ? file.supplier : anybody;
        found.dump = JitDump::parse(std::move(bytes), supplier);
        found.is_stored = found.dump != nullptr;
        damaged = found.dump ? stored->damaged_bytes + found.dump->damaged_bytes()
                             : stored->packed.size();
    }

    // A process that outlived the run may have had records in a buffer. The header has the time of
    // its creation, so it tells whether this is the same dump.
    const bool is_worth_reading =
        file.fd && (stored == nullptr || !found.dump || file.size > stored->original_size);
    if (auto bytes =
            is_worth_reading && file.size <= bytes_left_ ? read_whole(file) : std::nullopt) {
        bytes_left_ -= std::min<uint64_t>(bytes_left_, bytes->size());
        if (!found.dump ||
            bytes->starts_with(found.dump->bytes().substr(0, JitDump::header_size))) {
            found.dump = JitDump::parse(std::move(*bytes), file.supplier);
            found.is_stored = false;
            damaged = found.dump ? found.dump->damaged_bytes() : file.size;
        }
        if (!found.dump)
            found = no_jitdump(fmt::format("{} has no jitdump header of a known version", path),
                               "check that the process was able to write it");
    } else if (!found.dump) {
        found = file.fd ? too_large_jitdump(path)
                        : no_jitdump(fmt::format("the jitdump {} {}", path, file.failure),
                                     fmt::format("put the process's file at DIR{} and give "
                                                 "--symfs DIR",
                                                 path));
    }
    if (damaged > 0)
        recording_.scan.losses.add(
            Loss::bad_jitdump_bytes, damaged,
            fmt::format("{} bytes of the jitdump {} are damaged or cut off, so some code may lack "
                        "its name or have an earlier one",
                        damaged, path));
    return found;
}

// Null if the recording does not tell.
JitDumpFinder::TimeMap JitDumpFinder::exact_clock(const JitDump& dump) const {
    const auto& events = recording_.events.all();
    if (events.empty() || !recording_.events.is_timed())
        return nullptr;
    const Attr& attr = events[0].attr;
    const std::vector<ClockReading>& readings = recording_.features.extras.names.clock_readings;
    const auto by_readings = [&](uint64_t ClockReading::*other) {
        return
            [&readings, other](uint64_t time) { return interpolate_time(readings, other, time); };
    };
    if (dump.has_counter_times()) {
        if (!readings.empty() && readings.back().counter > readings.front().counter)
            return by_readings(&ClockReading::counter);
        return attr.use_clockid ? nullptr : counter_clock_;
    }
    if (attr.use_clockid && attr.clockid == CLOCK_MONOTONIC)
        return [](uint64_t time) { return time; };
    return readings.empty() ? nullptr : TimeMap(by_readings(&ClockReading::monotonic));
}

JitDumpFinder::TimeMap JitDumpFinder::estimated_clock(const JitDump& dump,
                                                      uint64_t marker_time) const {
    // With the counter's rate unknown, the last function at each address gets all its samples.
    if (dump.has_counter_times() || !recording_.events.is_timed())
        return [](uint64_t) { return uint64_t{0}; };
    // Both clocks count from the boot.
    if (marker_time == 0)
        return [](uint64_t time) { return time; };
    const uint64_t first = dump.placements().front().time;
    const uint64_t origin = first - dump.created() < day_in_ns ? dump.created() : first;
    return [=](uint64_t time) { return end_of(marker_time, time - std::min(time, origin)); };
}

FoundJitDump JitDumpFinder::find(const MmapRecord& marker, uint64_t time) {
    const StoredJitDump* stored = stored_for(marker, time);
    if (stored != nullptr && stored->packed.empty())
        return {};
    FoundJitDump found = read(marker, stored);
    if (!found.dump || found.dump->placements().empty())
        return found;
    const JitDump& dump = *found.dump;
    if (dump.placements().size() > placements_left_)
        return too_large_jitdump(path_of_jitdump(marker));
    placements_left_ -= dump.placements().size();

    // A dump that begins long before or after its marker is on some other clock, such as that of a
    // time namespace.
    TimeMap clock = exact_clock(dump);
    const uint64_t first = clock ? clock(dump.placements().front().time) : 0;
    const bool is_on_another_clock =
        clock && time != 0 &&
        (end_of(first, 10 * second_in_ns) < time || first > end_of(time, day_in_ns));
    const bool is_estimated = !clock || is_on_another_clock;
    if (is_estimated)
        clock = estimated_clock(dump, time);
    found.head_start = is_estimated ? UINT64_MAX : second_in_ns / 10;

    found.placements = dump.placements();
    std::ranges::stable_sort(found.placements, {}, &JitDump::Placement::time);
    std::map<uint64_t, uint64_t> used;
    bool replaces_code = false;
    for (JitDump::Placement& each : found.placements) {
        const Symbol& symbol = dump.functions()[each.function].symbol;
        const bool replaces =
            reuses_memory(used, each.address, end_of(each.address, symbol.end - symbol.start));
        replaces_code |= replaces;
        const uint64_t exact = clock(each.time);
        each.time = std::max(time, exact - (replaces ? 0 : std::min(exact, found.head_start)));
    }
    std::ranges::stable_sort(found.placements, {}, &JitDump::Placement::time);
    if (is_estimated && replaces_code)
        found.problem = {
            fmt::format("the recording cannot place the times in {} exactly, so code that was "
                        "replaced may have the name of its predecessor or successor",
                        path_of_jitdump(marker)),
            is_on_another_clock ? "have the process use the machine's own CLOCK_MONOTONIC"
                                : "record with perfx, or with `perf record -k mono`"};
    return found;
}

Loaded load_jitdump(const ObjectSpec& spec) {
    std::vector<Symbol> symbols;
    symbols.reserve(spec.dump->functions().size());
    for (const JitDump::Function& function : spec.dump->functions())
        symbols.push_back(function.symbol);
    Loaded result;
    result.binary = std::make_unique<LoadedObject>(std::move(symbols), NameOwners());
    result.binary->dump = spec.dump;
    if (!spec.is_dump_stored)
        result.binary->origin.text = {spec.dump, &spec.dump->bytes()};
    return result;
}

}  // namespace perfx
