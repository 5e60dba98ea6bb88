// SPDX-License-Identifier: GPL-2.0
#include "recorder/collector.h"

#include <bit>
#include <fmt/core.h>
#include <linux/perf_irq.h>
#include <sys/mman.h>
#include <unistd.h>

#include "live/events/perf_fd.h"
#include "live/events/sampling.h"
#include "perfdata/record_maker.h"
#include "recorder/refiner.h"

namespace perfx {
namespace {

template <typename T>
void store(std::span<char> bytes, size_t offset, T value) {
    std::memcpy(bytes.subspan(offset, sizeof(value)).data(), &value, sizeof(value));
}

size_t id_offset(uint32_t type, size_t size) {
    return type == PERF_RECORD_SAMPLE ? record_header_size : size - 8;
}

bool is_of_a_task(uint32_t type) {
    return type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK ||
           type == PERF_RECORD_EXIT;
}

// `sample_type` is that of the event which wrote the record.
uint64_t side_band_time(const Record& record, uint64_t sample_type) {
    constexpr uint64_t from_the_time = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    const auto words = static_cast<size_t>(std::popcount(sample_type & from_the_time));
    return load<uint64_t>(record.bytes.last(8 * words).data(), false);
}

bool is_side_band(uint32_t type) {
    return is_of_a_task(type) || type == PERF_RECORD_SWITCH ||
           type == PERF_RECORD_SWITCH_CPU_WIDE || type == PERF_RECORD_KSYMBOL;
}

// After a pause, a round of stacks is many megabytes. Fresh memory and doubling it would take
// longer than the kernel takes to write the next round, which would then be larger still.
void make_room(std::string& records) {
    constexpr size_t large = 1 << 20, more = 4 << 20, growth = 16, most_growth = 256 << 20;
    const size_t size = records.size();
    if (size < large || size + more <= records.capacity())
        return;
    records.reserve(size + std::min(growth * size, most_growth));
    const size_t before_page =
        -reinterpret_cast<uintptr_t>(records.data()) % static_cast<size_t>(getpagesize());
    madvise(records.data() + before_page, records.capacity() - before_page, MADV_HUGEPAGE);
}

}  // namespace

Collector::Collector(const EventList& list, Samplers& samplers, Drainers& drainers,
                     Handlers handlers, Refiner* refiner, SampleFilter& filter, size_t most_ids,
                     Watcher watcher)
    : list_(list),
      samplers_(samplers),
      drainers_(drainers),
      handlers_(handlers),
      refiner_(refiner),
      filter_(filter),
      watcher_(std::move(watcher)),
      has_ids_(any_samples(list, PERF_SAMPLE_IDENTIFIER)),
      tracker_fields_(
          std::ranges::find_if(list.events, [](const Event& event) { return event.attr.mmap != 0; })
              ->attr.sample_type),
      time_offset_(sample_time_offset(list.events[0].attr)),
      reported_losses_(samplers.buffers().size()),
      reported_lost_samples_(samplers.events().size()),
      traces_(static_cast<size_t>(
          std::ranges::count(samplers.buffers(), true, &Samplers::Buffer::has_trace))) {
    for (size_t i = 0; i < list.events.size(); i++) {
        RecordedEvent event = samplers.events()[i];
        if (handlers.refiner != nullptr)
            handlers.refiner->describe(i, event.attr);
        filter.describe(i, event.attr);
        if (refiner != nullptr)
            refiner->describe(event.attr);
        const bool is_hidden = list.events[i].role == Event::Role::handler_edge;
        if (is_hidden || event.ids.size() > most_ids) {
            if (list.events[i].reads_group)
                throw Error(
                    fmt::format("{} has more counters than a pipe can tell apart", event.name),
                    "record to a file, or drop the S modifier");
            // An edge can bring the news of a loss. The tracker's records are laid out alike.
            const uint64_t listed = (is_hidden ? samplers.events().back() : event).ids.at(0);
            for (const uint64_t id : event.ids)
                listed_id_[id] = listed;
            event.ids.resize(1);
        }
        if (!is_hidden)
            events_.push_back(std::move(event));
    }
    if (!events_[0].has(PERF_SAMPLE_IDENTIFIER))
        listed_id_.clear();

    for (size_t buffer = 0; buffer < samplers.buffers().size(); buffer++) {
        for (const OpenGroup* group : samplers.buffers()[buffer].groups) {
            for (size_t i = 0; i < group->fds.size(); i++)
                streams_.push_back({&group->fds[i], group->events[i], buffer, group->scope.thread});
        }
    }
    for (Stream& stream : streams_)
        stream_by_key_.try_emplace(has_ids_ ? perf_id_of(*stream.fd) : stream.buffer, &stream);
}

Collector::Stream* Collector::stream_of(size_t buffer, const Record& record) {
    const uint64_t key =
        has_ids_ ? load<uint64_t>(record.bytes.data() + id_offset(record.type, record.size), false)
                 : buffer;
    if (last_stream_.second == nullptr || last_stream_.first != key) [[unlikely]] {
        const auto found = stream_by_key_.find(key);
        last_stream_ = {key, found != stream_by_key_.end() ? found->second : nullptr};
    }
    return last_stream_.second;
}

void Collector::collect_from(size_t buffer, std::string& records) {
    take_from(buffer, records);
    show_to_watcher(records);
}

void Collector::show_to_watcher(std::string& records) {
    std::ranges::sort(unwatched_);
    for (const auto& [time, offset] : std::exchange(unwatched_, {})) {
        const Record record = record_at(bytes_of(records).subspan(offset), false);
        watcher_(record, {&records[offset], record.size}, time);
    }
}

void Collector::take_from(size_t buffer, std::string& records, const Spill& spill) {
    Spool& spool = drainers_.ring(buffer);
    for (const uint64_t until = spool.head();;) {
        if (refiner_ != nullptr)
            make_room(records);
        const size_t start = records.size();
        if (!spool.take(until, records))
            return;
        take_piece(buffer, start, records);
        has_news_ |= records.size() > start;
        // The watcher may yet change the records that it has not seen.
        if (spill && unwatched_.empty())
            spill();
    }
}

// Sifts the records from `start` on.
void Collector::take_piece(size_t buffer, size_t start, std::string& records) {
    size_t kept = start;
    for (size_t next = kept; next < records.size();) {
        const Record record = record_at(bytes_of(records).subspan(next), false);
        if (!record.is_whole())
            throw Error("the kernel's ring buffer holds a record of impossible size");
        if (const size_t size = take(buffer, record, {&records[next], record.size}); size > 0) {
            if (is_of_a_task(record.type)) {
                unwatched_.emplace_back(side_band_time(record, tracker_fields_), kept);
                filter_.notice(record, unwatched_.back().first);
            }
            if (kept != next)
                std::memmove(&records[kept], &records[next], size);
            kept += size;
        }
        next += record.size;
    }
    records.resize(kept);
}

void Collector::collect(std::string& records, const Spill& spill) {
    has_news_ = false;
    // What led to a record may have reached another CPU's buffer just after that was emptied.
    constexpr int most_passes = 3;
    for (int pass = 0; pass < most_passes; pass++) {
        const size_t known = unwatched_.size();
        for (size_t buffer = 0; buffer < samplers_.buffers().size(); buffer++)
            take_from(buffer, records, spill);
        if (unwatched_.size() == known)
            break;
    }
    const size_t without_held = records.size();
    if (!held_.empty())
        release_held_samples(records);
    show_to_watcher(records);
    if (handlers_.slow != nullptr) {
        for (const SlowSamples::Held& sample :
             handlers_.slow->release(handlers_.method->take_slow_calls())) {
            records += sample.record;
            count_sample(sample.time);
        }
    }
    // A round's end promises that nothing older follows. The hardware holds a trace back for as
    // long as it likes, and perf would meet it only after its threads and mappings are gone. The
    // samples of a slow call are held back too.
    if ((has_news_ || records.size() > without_held) && traces_.empty() &&
        handlers_.slow == nullptr)
        records += make_record(record_type::finished_round, 0, {});
}

// The samples that the extra pass brings are held in their turn, for the next round.
void Collector::release_held_samples(std::string& records) {
    const std::string held = std::exchange(held_, {});
    for (size_t buffer = 0; buffer < samplers_.buffers().size(); buffer++)
        take_from(buffer, records);
    for (size_t next = 0; next < held.size();) {
        const Record sample = record_at(bytes_of(held).subspan(next), false);
        // The thread comes just before the time.
        const auto time = load<uint64_t>(sample.bytes.subspan(time_offset_, 8).data(), false);
        const auto thread = load<int32_t>(sample.bytes.subspan(time_offset_ - 4, 4).data(), false);
        if (filter_.keeps_thread(thread, time)) {
            records.append(held, next, sample.size);
            count_sample(time);
        }
        next += sample.size;
    }
}

void Collector::collect_trace(size_t index, std::string& records, const Spill& spill) {
    Samplers::Buffer& buffer = samplers_.buffers()[index];
    TraceState& state = traces_[index];
    if (!buffer.trace)
        return;
    // Some kernels stop the hardware and leave the event enabled, so that enabling does nothing.
    if (state == TraceState::stopped) {
        samplers_.stop_trace(buffer);
        state = TraceState::restarted;
    }
    Spool& spool = drainers_.trace(index);
    for (const uint64_t until = spool.head();; spill()) {
        const uint64_t offset = spool.position();
        piece_of_trace_.clear();
        if (!spool.take(until, piece_of_trace_))
            break;
        const size_t start = records.size();
        append_trace({static_cast<uint32_t>(index), buffer.thread, buffer.cpu, offset},
                     std::array{std::string_view(piece_of_trace_)}, records);
        tally_.trace_bytes += piece_of_trace_.size();
        watcher_(record_at(bytes_of(records).subspan(start), false),
                 std::span(records).subspan(start), 0);
    }
    // A full buffer can stop the hardware with no record, or with one that was lost.
    if (spool.has_been_full_again())
        state = TraceState::stopped;
    // Every time from now on: those kernels can disable it much later, and with no record.
    if (state == TraceState::restarted)
        samplers_.resume_trace(buffer);
}

void Collector::count_loss(size_t buffer, uint64_t count) {
    reported_losses_[buffer] += count;
    tally_.lost_records += count;
    if (drainers_.ring(buffer).has_been_full())
        tally_.lost_for_room += count;
}

void Collector::count_frames(Stream& stream, const Record& record) const {
    if ((list_.events[stream.event].attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0)
        stream.chains.add(record, samplers_.events()[stream.event]);
}

void Collector::count_trace(size_t buffer, const Record& record) {
    constexpr size_t flags_offset = record_header_size + 16;
    const auto flags = load<uint64_t>(record.bytes.subspan(flags_offset, 8).data(), false);
    tally_.trace_buffers++;
    tally_.partial += (flags & PERF_AUX_FLAG_PARTIAL) != 0 ? 1 : 0;
    tally_.collided += (flags & PERF_AUX_FLAG_COLLISION) != 0 ? 1 : 0;
    if ((flags & PERF_AUX_FLAG_TRUNCATED) != 0) {
        tally_.truncated++;
        traces_.at(buffer) = TraceState::stopped;
    }
}

size_t Collector::take(size_t buffer, const Record& record, std::span<char> bytes) {
    Stream* stream = stream_of(buffer, record);
    if (record.type == PERF_RECORD_SAMPLE) [[likely]] {
        if (stream != nullptr) [[likely]] {
            // The stride is prime, so that it does not follow a loop of the workload's.
            if (stream->samples++ % 31 == 0)
                count_frames(*stream, record);
            if (stream->period != 0)
                store(bytes, sample_period_offset(list_.events[stream->event].attr),
                      stream->period);
        }
        if (handlers_.method != nullptr)
            return take_handler_sample(buffer, record, stream, bytes);
        if (!filter_.empty() && stream != nullptr) [[unlikely]]
            return take_filtered_sample(stream->event, record, bytes);
        count_sample(load<uint64_t>(record.bytes.subspan(time_offset_, 8).data(), false));
    } else if (handlers_.method != nullptr && handlers_.method->take_own_record(buffer, record)) {
        return 0;
    } else if (is_of_a_task(record.type)) {
        // All the tasks outside our PID namespace have the pid 0, and would get each other's names.
        if (record.body().read<int32_t>() == 0)
            return 0;
    } else if (record.type == PERF_RECORD_LOST) {
        count_loss(buffer, read_lost_count(record));
        if (handlers_.method != nullptr)
            handlers_.method->forget(buffer);
        // The news of a truncation may be among them.
        if (buffer < traces_.size())
            traces_[buffer] = TraceState::stopped;
    } else if (record.type == PERF_RECORD_AUX) {
        count_trace(buffer, record);
    } else if (record.type == PERF_RECORD_LOST_SAMPLES) {
        tally_.lost_samples += read_lost_count(record);
    } else if (record.type == PERF_RECORD_THROTTLE) {
        tally_.throttles++;
    } else if (record.type == PERF_RECORD_KSYMBOL) {
        tally_.kernel_code_changes++;
    }
    if (record.type != PERF_RECORD_SAMPLE && stream != nullptr && is_side_band(record.type))
        stream->side_band_records++;
    if (!listed_id_.empty())
        rename(record.type, bytes);
    return bytes.size();
}

size_t Collector::take_handler_sample(size_t buffer, const Record& record, const Stream* stream,
                                      std::span<char> bytes) {
    const auto source = handlers_.method->source_of_record(buffer, record);
    if (!source || stream == nullptr)
        return 0;
    // The time, perhaps an address, the CPU, and the word that a patched kernel fills.
    store(bytes, time_offset_ + (events_[0].has(PERF_SAMPLE_ADDR) ? 20 : 12),
          PERF_IRQ_IN_HANDLER | static_cast<uint32_t>(*source));
    bytes = bytes.first(handlers_.refiner->refine(stream->event, bytes));
    if (bytes.empty())
        return 0;
    if (!listed_id_.empty())
        rename(record.type, bytes);

    // The thread comes just before the time.
    const auto time = load<uint64_t>(record.bytes.subspan(time_offset_, 8).data(), false);
    if (handlers_.slow == nullptr) {
        count_sample(time);
        return bytes.size();
    }
    handlers_.slow->hold(*source, buffer,
                         load<int32_t>(record.bytes.subspan(time_offset_ - 4, 4).data(), false),
                         {time, {bytes.data(), bytes.size()}});
    return 0;
}

size_t Collector::take_filtered_sample(size_t event, const Record& record, std::span<char> bytes) {
    // The process and the thread come just before the time.
    const auto pid = load<int32_t>(record.bytes.subspan(time_offset_ - 8, 4).data(), false);
    if (!filter_.keeps_level(event, record) || !filter_.keeps_process(event, pid))
        return 0;
    if (!listed_id_.empty())
        rename(record.type, bytes);
    if (filter_.on_whole_cpus().contains(event)) {
        held_.append(bytes.data(), bytes.size());
        return 0;
    }
    count_sample(load<uint64_t>(record.bytes.subspan(time_offset_, 8).data(), false));
    return bytes.size();
}

void Collector::count_sample(uint64_t time) {
    tally_.samples++;
    tally_.first_time = std::min(tally_.first_time, time);
    tally_.last_time = std::max(tally_.last_time, time);
}

void Collector::rename(uint32_t type, std::span<char> bytes) const {
    const size_t offset = id_offset(type, bytes.size());
    const auto found = listed_id_.find(load<uint64_t>(std::as_bytes(bytes).data() + offset, false));
    if (found != listed_id_.end())
        store(bytes, offset, found->second);
}

// The members of a group that its leader reads write nothing.
uint64_t Collector::lost_by(const Stream& stream) const {
    const Attr& attr = list_.events[stream.event].attr;
    return attr.sample_period > 0 ? Samplers::read(*stream.fd, attr).lost : 0;
}

void Collector::add_unreported_losses(std::string& records) {
    std::vector<uint64_t> of_buffer(reported_losses_.size());
    for (const Stream& stream : streams_)
        of_buffer[stream.buffer] += lost_by(stream);
    for (size_t i = 0; i < of_buffer.size(); i++) {
        const Samplers::Buffer& buffer = samplers_.buffers()[i];
        const uint64_t lost = of_buffer[i];
        if (lost <= reported_losses_[i])
            continue;
        const RecordedEvent& first = events_[0];
        records += make_lost(lost - reported_losses_[i],
                             {first.attr.sample_type, first.ids.empty() ? 0 : first.ids[0],
                              buffer.cpu, tally_.last_time});
        count_loss(i, lost - reported_losses_[i]);
    }
}

void Collector::add_lost_samples(std::string& records,
                                 const std::optional<std::vector<uint64_t>>& lost_samples) {
    std::vector<uint64_t> of_event(reported_lost_samples_.size());
    for (const Stream& stream : streams_)
        of_event[stream.event] += lost_samples ? 0 : lost_by(stream);
    of_event = lost_samples.value_or(of_event);
    // These are what a report shows as lost samples. The user's events come first in both lists.
    for (size_t i = 0; i < events_.size() && !events_[i].is_dummy(); i++) {
        of_event[i] -= std::min(of_event[i], std::exchange(reported_lost_samples_[i], of_event[i]));
        // A trace's event loses only its news of buffers. Its samples are in the trace.
        if (of_event[i] > 0 && !list_.events[i].aux)
            records += make_lost_samples(of_event[i], {events_[i].attr.sample_type,
                                                       events_[i].ids.at(0), 0, tally_.last_time});
    }
}

}  // namespace perfx
