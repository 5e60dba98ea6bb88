// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/spe_trace.h"

#include <fmt/format.h>

#include "analysis/session/history.h"
#include "analysis/session/spe_chunks.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"

namespace perfx {
namespace {

constexpr uint32_t auxtrace_of_spe = 4;
// In attr.config, on every version of the driver.
constexpr uint64_t pa_enable = 1 << 1;

bool is_spe_pmu(uint64_t type, const Features& features) {
    return std::ranges::any_of(features.pmu_types, [&](const auto& pmu) {
        return pmu.second == type && pmu.first.starts_with("arm_spe");
    });
}

}  // namespace

std::optional<CounterClock> read_counter_clock(const Record& record) {
    ByteReader in = record.body();
    CounterClock clock = {in.read<uint64_t>(), in.read<uint64_t>(), in.read<uint64_t>()};
    if (in.rest().size() >= 18) {
        const auto origin = in.read<uint64_t>(), mask = in.read<uint64_t>();
        if (const bool is_short = in.take(2)[1] != std::byte{0}; is_short) {
            clock.origin = origin;
            clock.mask = mask;
        }
    }
    return clock.shift < 64 && clock.multiplier != 0 ? std::optional(clock) : std::nullopt;
}

std::optional<SpeTrace> SpeTrace::open(Recording& recording, const Itrace& itrace, unsigned jobs) {
    SpeTrace trace(itrace);
    Scan& scan = recording.scan;
    // If the record that says so was damaged, the event's PMU still does.
    bool is_spe = std::ranges::any_of(recording.events.all(), [&](const RecordedEvent& event) {
        return is_spe_pmu(event.attr.type, recording.features);
    });
    for (const KeptRecord& kept : scan.kept) {
        const Record record = recording.record_of(kept);
        if (record.type == record_type::time_conv)
            trace.clock_ = read_counter_clock(record);
        if (record.type != record_type::auxtrace_info)
            continue;
        is_spe = record.body().read<uint32_t>() == auxtrace_of_spe;
        try {
            if (is_spe)
                trace.read_metadata(record);
        } catch (const Error&) {
            scan.losses.add(Loss::malformed_records, 1,
                            "the description of the SPE trace is damaged, so its data sources may "
                            "be misread");
        }
    }
    if (!is_spe)
        return std::nullopt;

    for (const auto& [cpu, midr] : recording.features.extras.midrs)
        trace.midrs_.emplace(cpu, midr);
    trace.usual_midr_ = parse_decimal_or_hex(recording.features.cpu_id)
                            .value_or(trace.midrs_.empty() ? 0 : trace.midrs_.begin()->second);
    if (!recording.events.is_timed())
        trace.clock_.reset();
    scan.losses.forget(Loss::undecoded_trace_bytes);
    trace.add_events(recording);
    if (itrace.events == 0)
        return trace;

    trace.switches_ = ContextSwitches(recording, jobs);
    const size_t first_chunk = scan.chunks.size();
    add_spe_chunks(recording, trace.clock_, jobs);
    if (itrace.period > 1)
        trace.count_records(recording, first_chunk, jobs);
    return trace;
}

// Version 1 is two words, and does not say its version.
void SpeTrace::read_metadata(const Record& record) {
    ByteReader in = record.body();
    in.take(8);
    if (in.rest().size() <= 16) {
        pmu_type_ = in.read<uint64_t>();
        return;
    }
    const auto skip = [&](uint64_t words, uint64_t known) {
        if (words < known || words - known > in.rest().size() / 8)
            throw Error("too short");
        in.take(8 * (words - known));
    };
    in.read<uint64_t>();
    const auto header_words = in.read<uint64_t>();
    pmu_type_ = in.read<uint64_t>();
    const auto cpus = in.read<uint64_t>();
    skip(header_words, 4);
    for (uint64_t i = 0; i < cpus; i++) {
        in.read<uint64_t>();
        const auto cpu = static_cast<int>(in.read<uint64_t>());
        const auto parameters = in.read<uint64_t>();
        midrs_[cpu] = in.read<uint64_t>();
        skip(parameters, 1);
    }
}

void SpeTrace::add_events(Recording& recording) {
    RecordedEvent made;
    made.origin = RecordedEvent::Origin::decoded;
    Attr& attr = made.attr;
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
    attr.sample_type |= recording.events.is_timed() ? PERF_SAMPLE_TIME : 0;
    for (const TraceBuffer& buffer : recording.scan.traces)
        attr.sample_type |= buffer.cpu >= 0 ? PERF_SAMPLE_CPU : 0;

    std::vector<RecordedEvent> events = recording.events.all();
    for (RecordedEvent& event : events) {
        if ((event.attr.type != pmu_type_ || pmu_type_ < PERF_TYPE_MAX) &&
            !is_spe_pmu(event.attr.type, recording.features))
            continue;
        event.origin = RecordedEvent::Origin::trace;
        if (event.has(PERF_SAMPLE_PHYS_ADDR) || (event.attr.config & pa_enable) != 0)
            attr.sample_type |= PERF_SAMPLE_PHYS_ADDR;
        attr.exclude_kernel = event.attr.exclude_kernel;
        attr.exclude_user = event.attr.exclude_user;
    }
    first_event_ = static_cast<uint32_t>(events.size());
    for (size_t i = 0; i < spe_events.size(); i++) {
        made.name = spe_events[i].name;
        if ((itrace_.events >> i & 1) != 0)
            events.push_back(made);
    }
    recording.events = EventSet(std::move(events));
}

void SpeTrace::count_records(const Recording& recording, size_t first_chunk, unsigned jobs) {
    const auto chunks = std::span(recording.scan.chunks).subspan(first_chunk);
    std::vector<uint64_t> counts(chunks.size());
    std::vector<std::optional<SpeChunkDecoder>> decoders(jobs);
    parallel_for(chunks.size(), jobs, [&](size_t i, unsigned worker) {
        SpeChunkDecoder& decoder = decoders[worker]
                                       ? *decoders[worker]
                                       : decoders[worker].emplace(recording, Itrace::instructions);
        decoder.start(chunks[i]);
        while (const size_t count = decoder.next().size())
            counts[i] += count;
    });
    std::map<uint32_t, uint64_t> so_far;
    for (size_t i = 0; i < chunks.size(); i++) {
        uint64_t& count = so_far[recording.scan.traces[chunks[i].trace].queue];
        records_before_[{chunks[i].stream, chunks[i].offset}] = count;
        count += counts[i];
    }
}

// Nothing in perf's recording says that it was made in a container. So some packets are compared
// with the thread that the switch records, or a thread's own buffer, put there. A packet is foreign
// if it differs, and names a thread that the recording never mentions. One that differs and names a
// known thread proves nothing, as switch records can be lost or late. The majority decides.
bool SpeTrace::has_foreign_contexts(const Recording& recording, const History& history) const {
    const Scan& scan = recording.scan;
    const bool has_switches = scan.record_counts.contains(PERF_RECORD_SWITCH) ||
                              scan.record_counts.contains(PERF_RECORD_SWITCH_CPU_WIDE);
    // It is -1 if nothing else tells.
    const auto expected_thread = [&](const TraceBuffer& buffer, const SpeRecord& record) {
        if (buffer.cpu < 0)
            return buffer.tid;
        const uint64_t time = record.timestamp != nullptr && clock_
                                  ? clock_->time_of(spe::word_at(record.timestamp))
                                  : buffer.time;
        return has_switches ? switches_.at(buffer.cpu, time).tid : -1;
    };

    // The first few records of this many chunks are compared, from all over the trace.
    constexpr size_t most_chunks = 32, few = 128;
    const std::span chunks(std::ranges::find_if(scan.chunks, &Chunk::is_trace), scan.chunks.end());
    SpeChunkDecoder decoder(recording, Itrace::instructions);
    uint64_t agreeing = 0, foreign = 0;
    const auto compare = [&](const TraceBuffer& buffer, const SpeRecord& record) {
        // The idle task is 0 in every namespace.
        const int own = record.shape->has(SpeShape::context)
                            ? static_cast<int>(record.read(SpeShape::context))
                            : 0;
        const int expected = own != 0 ? expected_thread(buffer, record) : -1;
        if (expected == -1)
            return;
        agreeing += own == expected ? 1 : 0;
        foreign += own != expected && history.with_id(own, end_of_time).pid == -1 ? 1 : 0;
    };
    for (size_t i = 0; i < chunks.size(); i += 1 + chunks.size() / most_chunks) {
        const TraceBuffer& buffer = scan.traces[chunks[i].trace];
        if (buffer.cpu < 0 ? buffer.tid == -1 : !has_switches)
            continue;
        decoder.start(chunks[i]);
        for (size_t left = few; left > 0;) {
            const std::span<const SpeRecord> records = decoder.next();
            const size_t count = std::min(left, records.size());
            for (const SpeRecord& record : records.first(count))
                compare(buffer, record);
            left = count > 0 ? left - count : 0;
        }
    }
    return foreign > agreeing;
}

uint64_t SpeTrace::records_before(const Chunk& chunk) const {
    return records_before_.at({chunk.stream, chunk.offset});
}

bool SpeTrace::knows_its_cores() const {
    return midrs_.empty() ? !spe_sources_of(usual_midr_).empty()
                          : std::ranges::none_of(midrs_, [](const auto& cpu) {
                                return spe_sources_of(cpu.second).empty();
                            });
}

std::string_view SpeTrace::name_of_source(uint64_t number) const {
    const SpeSources sources =
        spe_sources_of(midrs_.empty() ? usual_midr_ : midrs_.begin()->second);
    const auto found = std::ranges::find(sources, number, &SpeSource::number);
    const bool is_same = std::ranges::all_of(midrs_, [&](const auto& cpu) {
        return spe_sources_of(cpu.second).data() == sources.data();
    });
    return is_same && found != sources.end() ? found->name : "";
}

uint64_t SpeTrace::midr_of(int cpu) const {
    const auto found = midrs_.find(cpu);
    return found != midrs_.end() ? found->second : usual_midr_;
}

}  // namespace perfx
