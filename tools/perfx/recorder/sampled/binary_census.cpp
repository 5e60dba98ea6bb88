// SPDX-License-Identifier: GPL-2.0
#include "recorder/sampled/binary_census.h"

#include <algorithm>
#include <sys/mman.h>

#include "perfdata/allocation_records.h"
#include "symbols/jitdump_finder.h"

namespace perfx {
namespace {

// A large array has too many to keep. These serve only to name the variables of a binary that is
// not copied, and one with so many samples is copied unless the cache has no room for it.
constexpr size_t most_data_addresses = 1 << 18;

unsigned mode_after_context(uint64_t context) {
    return context == PERF_CONTEXT_USER     ? PERF_RECORD_MISC_USER
           : context == PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL
                                            : PERF_RECORD_MISC_CPUMODE_UNKNOWN;
}

}  // namespace

BinaryCensus::BinaryCensus(std::vector<RecordedEvent> events, Options options, LayoutOf layout_of)
    : events_(std::move(events)), options_(options), layout_of_(std::move(layout_of)) {}

void BinaryCensus::take(std::string_view records) {
    for (Bytes rest = bytes_of(records); !rest.empty();) {
        const Record record = record_at(rest, false);
        rest = rest.subspan(record.length);
        if (record.type == PERF_RECORD_SAMPLE) [[likely]] {
            note_sample(record);
        } else if (record.type == record_type::finished_round) {
            end_round();
        } else if (record.type == PERF_RECORD_MMAP2) {
            note_mapping(record);
        } else if (record.type == PERF_RECORD_COMM) {
            if (const CommRecord comm = read_comm(record); comm.is_exec)
                note_change({events_.origin_of(record).time, record.type, comm.pid, comm.tid});
        } else if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT) {
            // The made-up fork of a process that was running is followed by all its mappings.
            const TaskRecord task = read_task(record);
            if (task.pid != task.tid || (record.misc & PERF_RECORD_MISC_FORK_EXEC) == 0)
                note_change({events_.origin_of(record).time, record.type, task.pid, task.tid,
                             task.parent_pid});
        } else if (is_of_allocations(record)) {
            note_allocating_stacks(record);
        }
    }
    if (!options_.has_rounds)
        end_round();
}

void BinaryCensus::note_sample(const Record& record) {
    const RecordedEvent* event = events_.of_sample(record);
    if (event == nullptr || decode_sample(record, *event, sample_) == SampleFit::too_short)
        return;
    std::vector<uint64_t>& frames = current_.frames;
    const size_t start = frames.size();
    for (size_t i = 0; i < sample_.callchain.size(); i++)
        frames.push_back(sample_.callchain[i]);
    // On arm64 a chain by frame pointers comes with the link register, which may be a caller.
    if (frames.size() > start && sample_.user_registers.values.size() == 1)
        frames.insert(frames.end(), {PERF_CONTEXT_USER, sample_.user_registers.values[0]});
    const size_t weight = event->samples_totals() ? sample_.total_count() : 1;
    current_.samples.push_back({sample_.time, sample_.ip, sample_.addr, start, sample_.pid,
                                static_cast<uint16_t>(frames.size() - start),
                                static_cast<uint8_t>(sample_.cpu_mode()),
                                static_cast<uint8_t>(std::clamp<size_t>(weight, 1, UINT8_MAX))});
    latest_ = std::max(latest_, sample_.time);
}

// Each frame counts as a sample. It is a return address, and the call is just before it.
void BinaryCensus::note_allocating_stacks(const Record& record) {
    AllocationRecords content;
    read_allocation_record(record, content);
    for (const AllocatingStack& stack : content.stacks) {
        latest_ = std::max(latest_, stack.time);
        for (const uint64_t frame : stack.frames)
            current_.samples.push_back(
                {stack.time, frame - 1, 0, 0, stack.pid, 0, PERF_RECORD_MISC_USER, 1});
    }
}

size_t BinaryCensus::number_of(const MmapRecord& map) {
    const auto [entry, is_new] =
        numbers_.try_emplace({std::string(map.path), map.build_id}, known_.size() + 1);
    if (is_new)
        known_.push_back({.binary = {entry->first.first, map.build_id, 0, {}}});
    return entry->second;
}

void BinaryCensus::note_mapping(const Record& record) {
    MmapRecord map = read_mmap(record);
    if ((record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
        // The kernel's own mapping has the name of a symbol after its path.
        constexpr std::string_view kernel_path = "[kernel.kallsyms]";
        const bool is_module = !map.path.starts_with(kernel_path);
        map.path = is_module ? map.path : kernel_path;
        const KernelPart part = {map.start, map.size, number_of(map)};
        known_[part.known - 1].is_executed = true;
        (is_module ? modules_[map.start + map.size - 1] : kernel_) = part;
        return;
    }
    if (is_jitdump_marker(map)) {
        has_jitdump_ = true;
        return;
    }
    if (map.size == 0)
        return;

    const uint64_t time = events_.origin_of(record).time;
    FileMappings::Region region = {.first = map.start,
                                   .last = map.start + map.size - 1,
                                   .to_offset = map.offset - map.start,
                                   .continues = map.is_anonymous(),
                                   .since = time};
    if (const bool is_vdso = map.path == "[vdso]";
        is_vdso || (map.path.starts_with('/') && !map.is_anonymous())) {
        region.file = number_of(map);
        region.mapped_end = (map.protection & PROT_WRITE) != 0 ? map.offset + map.size : 0;
        Known& known = known_[region.file - 1];
        known.is_executed |= is_vdso || (map.protection & PROT_EXEC) != 0;
        // A memfd with no build id is most likely a JIT's.
        known.wants_addresses =
            !is_vdso && (!map.build_id.empty() || !map.path.starts_with("/memfd:"));
    }
    note_change({time, record.type, map.pid, map.tid, 0, region});
}

void BinaryCensus::note_change(const Change& change) {
    changes_.push_back(change);
    latest_ = std::max(latest_, change.time);
}

void BinaryCensus::apply(const Change& change) {
    if (change.type == PERF_RECORD_MMAP2)
        mappings_.map(change.pid, change.region);
    else if (change.type == PERF_RECORD_COMM)
        mappings_.exec(change.pid, change.time);
    else if (change.type == PERF_RECORD_EXIT)
        mappings_.exit(change.pid, change.tid, change.time);
    else if (change.pid == change.tid)
        mappings_.fork(change.pid, change.parent, change.time);
    else
        mappings_.start_thread(change.pid, change.tid);
}

// The mappings can answer for the past too, but only by going through all that has changed since.
void BinaryCensus::play_with(std::span<const Change> changes) {
    due_.clear();
    for (Round* round : {&previous_, &current_}) {
        for (Noted& sample : round->samples) {
            if (sample.weight != 0 && (round == &previous_ || sample.time <= complete_until_))
                due_.push_back({sample.time, &sample, round});
        }
    }
    std::ranges::stable_sort(due_, {}, &Due::time);
    for (const Due& due : due_) {
        for (; !changes.empty() && changes[0].time <= due.time; changes = changes.subspan(1))
            apply(changes[0]);
        look_up(*due.sample, *due.round);
    }
    for (const Change& change : changes)
        apply(change);
}

void BinaryCensus::end_round() {
    std::ranges::stable_sort(changes_, {}, &Change::time);
    const auto later = std::ranges::upper_bound(changes_, complete_until_, {}, &Change::time);
    if (later != changes_.begin())
        play_with({changes_.begin(), later});
    changes_.erase(changes_.begin(), later);
    // With no changes, the order does not matter.
    for (Noted& sample : previous_.samples) {
        if (sample.weight != 0)
            look_up(sample, previous_);
    }

    // The last second is kept for the samples that the hardware or a filter has held back.
    constexpr uint64_t second = 1'000'000'000;
    if (!options_.has_allocations && complete_until_ > forgotten_ + 2 * second) {
        forgotten_ = complete_until_ - second;
        mappings_.forget_before(forgotten_);
    }
    complete_until_ = latest_;
    previous_.samples.clear();
    previous_.frames.clear();
    std::swap(previous_, current_);
}

void BinaryCensus::finish() {
    end_round();
    end_round();
}

void BinaryCensus::count(Known& known) {
    if (std::exchange(known.last_sample, number_) != number_)
        known.binary.samples += weight_;
}

[[gnu::always_inline]] inline void BinaryCensus::count_code(uint64_t address, unsigned mode,
                                                            bool stale_too, bool may_be_return) {
    if (mode == PERF_RECORD_MISC_KERNEL)
        count_in_kernel(address);
    if (mode != PERF_RECORD_MISC_USER)
        return;
    RecentCode& recent = recent_[address * 0x9e3779b97f4a7c15 >> 56];
    if (recent.address == address && recent.version == mappings_.version() && time_ >= recent.since)
        count(*recent.known);
    else
        find_code(address, stale_too, may_be_return, recent);
}

void BinaryCensus::look_up(Noted& sample, const Round& round) {
    number_++;
    weight_ = std::exchange(sample.weight, 0);
    if (last_pid_ != sample.pid)
        processes_.insert(last_pid_.emplace(sample.pid));
    mappings_.enter(sample.pid, time_ = sample.time);
    count_code(sample.ip, sample.mode, false, false);
    // Inside execve(), the user's frames are still those of the old program.
    const bool stale_too = sample.mode == PERF_RECORD_MISC_KERNEL;
    unsigned mode = PERF_RECORD_MISC_USER;
    for (const uint64_t frame :
         std::span(round.frames).subspan(sample.first_frame, sample.frames)) {
        if (frame >= PERF_CONTEXT_MAX)
            mode = mode_after_context(frame);
        else
            count_code(frame, mode, stale_too, true);
    }
    if (sample.data != 0)
        count_data(sample.data);
}

void BinaryCensus::find_code(uint64_t address, bool stale_too, bool may_be_return,
                             RecentCode& recent) {
    if (has_jitdump_)
        runtime_addresses_.insert(address);
    const FileMappings::Region* region = mappings_.find(address, false);
    const bool lasts = region != nullptr && region->until == UINT64_MAX;
    if (region == nullptr && stale_too)
        region = mappings_.find(address, true);
    // After a call that never returns, the return address can be past the mapping.
    if (region == nullptr && may_be_return)
        region = mappings_.find(address - 1, stale_too);
    if (region == nullptr || region->continues)
        return;
    Known& known = known_[region->file - 1];
    count(known);
    if (lasts)
        recent = {address, mappings_.version(), region->since, &known};
    const uint64_t offset = address + region->to_offset;
    if (known.wants_addresses && std::exchange(known.last_address, offset) != offset)
        known.binary.addresses.insert(offset);
}

void BinaryCensus::count_data(uint64_t address) {
    const FileMappings::Region* region = mappings_.find(address, false);
    if (region == nullptr) {
        // A kernel that hides its addresses is recorded as starting at 0.
        if (kernel_.start != 0 || address >> 63 != 0)
            count_in_kernel(address);
        return;
    }
    Known& known = known_[region->file - 1];
    const uint64_t offset = address + region->to_offset;
    std::optional<uint64_t> in_zeros;
    if (known.is_executed && region->mapped_end != 0) {
        const Layout& layout =
            known.layout ? *known.layout : known.layout.emplace(layout_of_(known.binary));
        in_zeros = layout.zero_filled(region->mapped_end, offset);
    }
    if (region->continues && !in_zeros)
        return;
    count(known);
    if (known.is_executed && known.wants_addresses && known.data_addresses < most_data_addresses)
        known.data_addresses +=
            known.binary.addresses.insert(in_zeros.value_or(offset)).second ? 1 : 0;
}

void BinaryCensus::count_in_kernel(uint64_t address) {
    // Only the kernel's text is mapped. Its variables and start-up code are within 2 GB of that.
    constexpr uint64_t reach = uint64_t{1} << 31;
    const bool is_in_text = address - kernel_.start < kernel_.size;
    const auto module = is_in_text ? modules_.end() : modules_.lower_bound(address);
    if (module != modules_.end() && address >= module->second.start)
        count(known_[module->second.known - 1]);
    else if (kernel_.known != 0 &&
             (kernel_.start == 0 || address - kernel_.start < std::max(reach, kernel_.size)))
        count(known_[kernel_.known - 1]);
}

std::vector<const BinaryCensus::Binary*> BinaryCensus::binaries() const {
    std::vector<const Binary*> sampled;
    for (const Known& known : known_) {
        if (known.is_executed && known.binary.samples > 0)
            sampled.push_back(&known.binary);
    }
    return sampled;
}

std::vector<uint64_t> BinaryCensus::runtime_addresses() const {
    std::vector<uint64_t> sorted(runtime_addresses_.begin(), runtime_addresses_.end());
    std::ranges::sort(sorted);
    return sorted;
}

}  // namespace perfx
