// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/accesses.h"

#include <atomic>

#include "accesses/access_finder.h"
#include "analysis/session/chunk_reader.h"
#include "analysis/session/resolver.h"
#include "base/parallel.h"

namespace perfx {

Accesses accesses_of(const RecordedEvent& event) {
    // The code alone does not tell, as ld_blocks.store_forward has the same.
    constexpr uint64_t auxiliary_code = 0x8203;
    if (event.has_nearby_stores())
        return Accesses::none;
    if (event.name.empty() ? event.attr.type == PERF_TYPE_RAW && event.attr.config == auxiliary_code
                           : event.name.find("mem-loads-aux") != std::string::npos)
        return Accesses::none;
    // A fault can be at the address 0. For a trace, --itrace has chosen the events.
    return event.counts_page_faults() || event.attr.type == PERF_TYPE_BREAKPOINT ||
                   event.is_decoded()
               ? Accesses::all
               : Accesses::some;
}

std::vector<bool> find_weighted_events(const Recording& recording, unsigned jobs) {
    const std::vector<RecordedEvent>& events = recording.events.all();
    const auto is_in_doubt = [](const RecordedEvent& event) {
        return event.takes_samples() && event.has(PERF_SAMPLE_WEIGHT_TYPE) &&
               accesses_of(event) == Accesses::some && !event.times_accesses();
    };
    std::vector<std::atomic<bool>> awaited(events.size());
    for (const RecordedEvent& event : events)
        awaited[event.index] = is_in_doubt(event);
    std::atomic<ptrdiff_t> left = std::ranges::count_if(events, is_in_doubt);

    const std::vector<Chunk>& chunks = recording.scan.chunks;
    std::vector<std::optional<ChunkReader>> readers(jobs);
    parallel_for(left > 0 ? chunks.size() : 0, jobs, [&](size_t i, unsigned worker) {
        if (left == 0 || chunks[i].is_trace())
            return;
        ChunkReader& reader =
            readers[worker] ? *readers[worker] : readers[worker].emplace(recording);
        reader.for_each_sample(chunks[i], [&](const Sample& sample) {
            std::atomic<bool>& is_awaited = awaited[sample.event->index];
            if (sample.weight != 0 && is_awaited && is_awaited.exchange(false))
                left--;
        });
    });

    std::vector<bool> weighted(events.size());
    for (const RecordedEvent& event : events)
        weighted[event.index] = event.is_decoded() || (is_in_doubt(event) && !awaited[event.index]);
    return weighted;
}

std::function<void(Sample&)> access_refiner(const Session& session) {
    const Recording& recording = session.recording();
    const auto architecture = architecture_of_uname(recording.features.architecture);
    if (!architecture || std::ranges::none_of(recording.events.all(), &RecordedEvent::added_fields))
        return {};
    return [&session, resolver = std::make_shared<Resolver>(session, false),
            finder = std::make_shared<AccessFinder>(*architecture)](Sample& sample) {
        resolver->enter(sample);
        const Mapping* mapping = sample.cpu_mode() == PERF_RECORD_MISC_USER
                                     ? resolver->code(sample.ip, sample.cpu_mode()).mapping
                                     : nullptr;
        const FoundAccess found = finder->find(sample, code_region_of(mapping, session), nullptr);
        sample.ip = found.ip;
        sample.addr = found.address;
        sample.weight = found.is_access() ? sample.period : 0;
        sample.data_src = found.data_source();
    };
}

}  // namespace perfx
