// SPDX-License-Identifier: GPL-2.0
#include "perfdata/recording.h"

#include <filesystem>
#include <fmt/core.h>

#include "base/parallel.h"
#include "base/stages.h"
#include "base/text.h"
#include "perfdata/decompress.h"
#include "perfdata/inline_header.h"

namespace perfx {
namespace {

// A pipe describes its events first, and nearly always within this.
constexpr uint64_t likely_prologue_size = uint64_t{256} << 10;

std::string main_file_of(const std::string& path) {
    std::error_code ignored;
    const std::string inside = path + "/data";
    return path != "-" && std::filesystem::is_regular_file(inside, ignored) ? inside : path;
}

// data.0, data.1 and so on, one for each of the recorder's threads.
std::map<uint64_t, SharedInput> thread_files_beside(const std::filesystem::path& main) {
    std::map<uint64_t, SharedInput> files;
    for (const std::string& name : list_directory(main.parent_path() / ".")) {
        if (!name.starts_with("data."))
            continue;
        const auto number = parse_unsigned(name.substr(5));
        const std::filesystem::path path = main.parent_path() / name;
        std::error_code ignored;
        if (number && std::filesystem::is_regular_file(path, ignored))
            files[*number] = std::make_shared<Input>(std::filesystem::file_size(path, ignored) == 0
                                                         ? Input(path, 0, nullptr)
                                                         : Input::open(path, false));
    }
    return files;
}

void add_thread_files(const std::string& main_file, Recording& recording, Losses& losses) {
    std::map<uint64_t, SharedInput>& files = recording.files.threads;
    if (!recording.archive)
        files = thread_files_beside(main_file);
    if (files.empty() || files.rbegin()->first != files.size() - 1)
        losses.add(Loss::unfinished_recordings, 1,
                   "the recording is partial: it was made with --threads, and not all of its files "
                   "data.0, data.1, ... are beside it");
    for (const auto& [number, input] : files) {
        if (input->size() != 0)
            recording.streams.push_back({input, 0, input->size(), recording.header.swapped});
    }
}

Scan scan_whole(const Recording& recording, uint32_t number, const ReadOptions& options) {
    const Stream& stream = recording.streams[number];
    Progress progress(options.show_progress, "indexing", stream.end - stream.begin);
    return scan(stream, number, stream.end, recording.events, options.jobs, progress);
}

// Leaves each stream that has compressed records replaced by its unpacked form.
Scan scan_streams(Recording& recording, const ReadOptions& options) {
    std::vector<Scan> scans;
    std::vector<uint32_t> compressed;
    uint64_t compressed_bytes = 0;
    for (uint32_t number = 0; number < recording.streams.size(); number++) {
        if (has_compressed_records(scans.emplace_back(scan_whole(recording, number, options)))) {
            compressed.push_back(number);
            compressed_bytes += recording.streams[number].end - recording.streams[number].begin;
        }
    }
    Progress progress(options.show_progress, "decompressing", compressed_bytes);
    parallel_for(compressed.size(), options.jobs, [&](size_t i, unsigned) {
        const uint32_t number = compressed[i];
        const auto jobs =
            static_cast<unsigned>(std::max<size_t>(options.jobs / compressed.size(), 1));
        scans[number] = decompress(recording.streams[number], number, std::move(scans[number]),
                                   recording.events, jobs, progress);
    });
    Scan whole;
    for (Scan& each : scans)
        whole.append(std::move(each));
    return whole;
}

// Sets the events and the features from the header and from what the records add to it.
Losses describe(Recording& recording, const Scan& scan) {
    Losses losses;
    InlineHeader added = read_inline_header(recording, scan.kept, losses);
    recording.features = parse_features(added.features, recording.header.swapped, losses);
    added.complete(recording.features);
    recording.events = EventSet(std::move(added.events));
    return losses;
}

size_t description_size(const EventSet& events) {
    size_t size = events.all().size();
    for (const RecordedEvent& event : events.all())
        size += event.ids.size();
    return size;
}

void finish_index(Recording& recording) {
    Scan& scan = recording.scan;
    uint64_t base = 0;
    for (Stream& each : recording.streams)
        each.base = std::exchange(base, base + each.end);
    std::map<CounterKey, uint64_t> running;
    uint64_t latest = 0;
    uint32_t stream = 0;
    for (Chunk& chunk : scan.chunks) {
        for (auto& [key, total] : chunk.totals)
            std::swap(total, running[key]);
        if (std::exchange(stream, chunk.stream) != chunk.stream || !recording.events.is_timed())
            latest = 0;
        chunk.latest = std::exchange(latest, std::max(latest, chunk.latest));
        if (chunk.has_untimed_samples || chunk.earliest == UINT64_MAX)
            chunk.earliest = std::min(chunk.earliest, chunk.latest);
    }
    for (TraceBuffer& trace : scan.traces) {
        const auto later = std::ranges::upper_bound(
            scan.chunks, std::pair(trace.stream, trace.offset), {},
            [](const Chunk& chunk) { return std::pair(chunk.stream, chunk.offset + 1); });
        if (!recording.events.is_timed())
            trace.time = 0;
        else if (later != scan.chunks.begin())
            trace.time = std::max(trace.time, later[-1].latest);
    }
    std::ranges::stable_sort(scan.backward_totals, {}, &TimedTotal::order);
    std::ranges::stable_sort(scan.deferred_chains, {}, &DeferredChain::cookie);

    for (const auto& [type, count] : scan.record_counts) {
        if (shape_of(type) == nullptr)
            scan.losses.add(
                Loss::unknown_records, count,
                fmt::format("records of the unknown type {} that were skipped: {}", type, count));
    }
    if (!recording.events.can_tell_apart())
        scan.losses.add(
            Loss::damaged_sections, 1,
            "the samples do not say which event they are of, so all count as the first's");
    for (const RecordedEvent& event : recording.events.all()) {
        if (event.has(~known_sample_fields))
            scan.losses.add(Loss::unknown_sample_fields);
    }
}

}  // namespace

uint64_t Recording::chunk_bytes() const {
    uint64_t bytes = 0;
    for (const Chunk& chunk : scan.chunks)
        bytes += chunk.size;
    return bytes;
}

Recording open_recording(const std::string& path, const ReadOptions& options) {
    begin_stage("index");
    const std::string main_file = main_file_of(path);
    Recording recording;
    recording.files.main = std::make_shared<Input>(Input::open(main_file, options.show_progress));
    recording.status = recording.files.main->status();
    recording.archive = open_archive(*recording.files.main, options.show_progress);
    if (recording.archive)
        recording.files = recording.archive->recording;
    const SharedInput input = recording.files.main;
    recording.name = path == "-" ? input->name() : path;
    Losses losses;
    const Header& header = recording.header = read_header(*input, losses);
    recording.streams.push_back({input, header.data_offset, header.data_end, header.swapped});
    if (header.has_thread_files && !options.header_only)
        add_thread_files(main_file, recording, losses);

    // Records are judged by the events, which may themselves be among the records.
    Scan prologue;
    if (header.is_pipe || options.header_only) {
        Progress none(false, "", 0);
        prologue = scan(recording.streams[0], 0, header.data_offset + likely_prologue_size,
                        EventSet(header.events), 1, none);
    }
    Losses of_description = describe(recording, prologue);
    const std::vector<Stream> streams = recording.streams;
    for (int round = 0; round < 2 && (header.is_pipe || !options.header_only); round++) {
        const size_t known = description_size(recording.events);
        recording.streams = streams;
        recording.scan = {};
        recording.scan = scan_streams(recording, options);
        of_description = describe(recording, recording.scan);
        if (description_size(recording.events) == known)
            break;
    }

    losses.add_all(of_description);
    losses.add_all(recording.scan.losses);
    if (recording.events.all().empty())
        throw Error(fmt::format("{} does not say which events it recorded{}", recording.name,
                                losses.any() ? ": " + losses.sentences().front() : ""),
                    "samples cannot be read without that; record again");
    recording.scan.losses = std::move(losses);
    finish_index(recording);
    begin_stage("history");
    return recording;
}

}  // namespace perfx
