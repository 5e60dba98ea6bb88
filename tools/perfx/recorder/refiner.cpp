// SPDX-License-Identifier: GPL-2.0
#include "recorder/refiner.h"

#include <bit>
#include <linux/hw_breakpoint.h>

#include "base/clock.h"
#include "symbols/program.h"
#include "symbols/running_kernel.h"

namespace perfx {
namespace {

// In a queued sample's `misc`, it says that the stack was dropped. The kernel never sets it.
constexpr uint16_t stack_was_dropped = PERF_RECORD_MISC_EXT_RESERVED;

constexpr size_t most_spares = 4;

void append_word(uint64_t word, std::string& bytes) {
    bytes += text_of(std::as_bytes(std::span(&word, 1)));
}

// Completes the sample that starts at `start` and runs to the end.
void set_sample_header(std::string& records, size_t start, unsigned misc) {
    const perf_event_header header = {PERF_RECORD_SAMPLE, static_cast<uint16_t>(misc),
                                      static_cast<uint16_t>(records.size() - start)};
    std::memcpy(&records[start], &header, sizeof(header));
}

// These come before a sample's counters and its call chain, with a word each.
constexpr uint64_t leading_fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                    PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                    PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;

// `field` is one of those, or 0 for what follows them.
size_t leading_offset(const Attr& attr, uint64_t field) {
    const uint64_t earlier = field == 0 ? leading_fields
                             : field == PERF_SAMPLE_IDENTIFIER
                                 ? 0
                                 : PERF_SAMPLE_IDENTIFIER | ((field - 1) & leading_fields);
    return record_header_size + 8 * static_cast<size_t>(std::popcount(attr.sample_type & earlier));
}

void set_leading_field(const Attr& attr, uint64_t field, uint64_t word, std::span<char> sample) {
    if ((attr.sample_type & field) != 0)
        std::memcpy(&sample[leading_offset(attr, field)], &word, sizeof(word));
}

// Gives the sample that starts at `start` its access, and appends its fields that follow the stack.
// `rest` has those as the kernel wrote them.
void finish_timed_sample(const Sample& sample, const AccessTimer::Access& access, uint64_t weight,
                         size_t start, std::string_view rest, std::string& records) {
    const RecordedEvent& event = *sample.event;
    const FoundAccess& found = access.found;
    set_leading_field(event.attr, PERF_SAMPLE_IP, found.ip, std::span(records).subspan(start));
    set_leading_field(event.attr, PERF_SAMPLE_ADDR, found.address,
                      std::span(records).subspan(start));
    const auto replace = [&](uint64_t field, uint64_t word) {
        if (event.has(field)) {
            append_word(word, records);
            rest.remove_prefix(8);
        }
    };
    // The first of three weights has 32 bits.
    replace(PERF_SAMPLE_WEIGHT_TYPE, std::min<uint64_t>(weight, UINT32_MAX));
    replace(PERF_SAMPLE_DATA_SRC, found.data_source());
    replace(PERF_SAMPLE_TRANSACTION, sample.transaction);
    if (event.has(PERF_SAMPLE_REGS_INTR))
        rest.remove_prefix(8 * (1 + sample.interrupt_registers.values.size()));
    replace(PERF_SAMPLE_PHYS_ADDR, access.physical);
    records += rest;
}

// To any reader, its samples are like those of a watchpoint for writes.
RecordedEvent event_of_nearby_stores(const RecordedEvent& timed, uint64_t id) {
    RecordedEvent event = {.attr = {}, .ids = {id}, .name = "nearby-stores", .flat = {}};
    Attr& attr = event.attr;
    attr.type = PERF_TYPE_BREAKPOINT;
    attr.size = timed.attr.size;
    attr.bp_type = HW_BREAKPOINT_W;
    attr.sample_period = attr.sample_id_all = 1;
    attr.read_format = timed.attr.read_format & ~uint64_t{PERF_FORMAT_GROUP};
    attr.use_clockid = timed.attr.use_clockid;
    attr.clockid = timed.attr.clockid;
    attr.exclude_kernel = timed.attr.exclude_kernel;
    attr.exclude_user = timed.attr.exclude_user;
    attr.sig_data = nearby_stores_mark;
    // perf prints a field only if every event has it.
    attr.sample_type = timed.attr.sample_type &
                       ~uint64_t{PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW};
    return event;
}

}  // namespace

bool Refiner::is_timed(const Attr& attr) const {
    return accesses_ && can_time_accesses(attr) && attr.sample_period != 0 &&
           (attr.sample_type & PERF_SAMPLE_STACK_USER) != 0;
}

void Refiner::describe(Attr& attr) const {
    attr.watermark = attr.wakeup_watermark = 0;
    if (is_timed(attr))
        attr.sig_data = timed_accesses_mark;
    if ((attr.sample_type & PERF_SAMPLE_STACK_USER) == 0)
        return;
    attr.sample_type &=
        ~uint64_t{PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR};
    attr.sample_regs_user = attr.sample_regs_intr = attr.sample_stack_user = 0;
}

Refiner::Refiner(std::vector<RecordedEvent> events, bool times_accesses, size_t most_queued)
    : events_(std::move(events)),
      most_queued_(most_queued),
      accesses_(times_accesses ? std::make_unique<AccessTimer>() : nullptr) {
    uint64_t unused_id = 1;
    for (const RecordedEvent& event : events_) {
        for (const uint64_t id : event.ids) {
            by_id_[id] = &event;
            unused_id = std::max(unused_id, id + 1);
        }
    }
    for (RecordedEvent event : events_) {
        describe(event.attr);
        if (event.times_accesses() && !nearby_stores_)
            nearby_stores_ = event_of_nearby_stores(event, unused_id);
    }
    thread_ = std::thread([this] { run(); });
}

Refiner::~Refiner() {
    if (!thread_.joinable())
        return;
    {
        const std::lock_guard lock(mutex_);
        is_ending_ = true;
    }
    has_work_.notify_one();
    thread_.join();
}

// The file is mapped now, while its process lives. Its tables are read when a sample needs them.
std::shared_ptr<const FrameTable> Refiner::table_of(const MappedFile& file, bool is_new) {
    if (file.kind != MappedFile::Kind::program)
        return nullptr;
    const struct stat& status = file.status;
    std::weak_ptr<const FrameTable>& known =
        tables_[{status.st_dev, status.st_ino, nanoseconds_of(status.st_ctim), file.build_id}];
    std::shared_ptr<const FrameTable> table = known.lock();
    if (table)
        return table;
    const ElfPointer elf = MappedFiles::image_of(file, is_new);
    known = table = FrameTable::of(
        elf, [this, elf, path = file.path] { return separate_debug_file(*elf, path, locator_); });
    // Any other takes memory or keeps a mount busy, so it goes when its processes have.
    if (table && (file.held || file.copy))
        kept_tables_.push_back(table);
    return table;
}

void Refiner::notice_mapping(const MmapRecord& map, uint64_t time, const MappedFile* file) {
    using enum CodeRegion::Kind;
    const bool is_vdso = map.path == "[vdso]";
    if (is_vdso && !vdso_)
        vdso_ = FrameTable::of(ElfFile::from_memory(own_vdso(), "[vdso]"), [] { return nullptr; });
    auto table = is_vdso ? vdso_ : file != nullptr ? table_of(*file, time != 0) : nullptr;
    const CodeRegion region = {table             ? binary
                               : file != nullptr ? missing_binary
                                                 : jit,
                               map.start, map.start + map.size - 1, table.get(),
                               (is_vdso ? 0 : map.offset) - map.start};
    if (map.size > 0)
        changes_.of_code.push_back(
            {LiveCode::Change::Kind::mapping, time, map.pid, 0, region, std::move(table)});
}

void Refiner::notice_shared_mapping(const MmapRecord& map, uint64_t time) {
    const uint64_t file = (map.inode * 0x9e3779b97f4a7c15 + map.minor) << 36;
    if (accesses_ && map.size > 0)
        changes_.of_shared_memory.push_back(
            {LiveCode::Change::Kind::mapping, time, map.pid, 0,
             CodeRegion{CodeRegion::Kind::jit, map.start, map.start + map.size - 1, nullptr,
                        file + map.offset - map.start}});
}

void Refiner::notice_task(const Record& record, uint64_t time) {
    using Kind = LiveCode::Change::Kind;
    const auto add = [&](const LiveCode::Change& change) {
        changes_.of_code.push_back(change);
        if (accesses_)
            changes_.of_shared_memory.push_back(change);
    };
    if (record.type == PERF_RECORD_COMM) {
        if (const CommRecord comm = read_comm(record); comm.is_exec)
            add({Kind::exec, time, comm.pid});
    } else if (const TaskRecord task = read_task(record); task.pid == task.tid) {
        add({record.type == PERF_RECORD_FORK ? Kind::fork : Kind::exit, time, task.pid,
             task.parent_pid});
    }
}

// Nothing unless the record is a sample with a stack.
std::optional<Refiner::Parts> Refiner::decode(const Record& record, Sample& sample) const {
    if (record.type != PERF_RECORD_SAMPLE)
        return std::nullopt;
    const RecordedEvent* event = events_.data();
    if (event->has(PERF_SAMPLE_IDENTIFIER)) {
        const auto found = by_id_.find(record.body().read<uint64_t>());
        event = found != by_id_.end() ? found->second : nullptr;
    }
    if (event == nullptr || !event->has(PERF_SAMPLE_STACK_USER))
        return std::nullopt;
    if (decode_sample(record, *event, sample) != SampleFit::exact)
        throw Error("the kernel wrote a sample that does not have the fields that were asked for");

    Parts parts{};
    parts.chain = event->has(PERF_SAMPLE_READ)
                      ? static_cast<size_t>(sample.totals.data() - record.bytes.data()) +
                            8 * sample.totals.size()
                      : leading_offset(event->attr, 0);
    parts.after_chain =
        parts.chain + (event->has(PERF_SAMPLE_CALLCHAIN) ? 8 * (1 + sample.callchain.size()) : 0);
    parts.registers = parts.after_chain + (event->has(PERF_SAMPLE_RAW) ? 4 + sample.raw.size() : 0);
    parts.stack = parts.registers + 8 * (1 + sample.user_registers.values.size());
    // The room's size comes before it, and unless that is 0, the used size after it.
    const auto room = load<uint64_t>(record.bytes.data() + parts.stack, false);
    parts.after_stack = parts.stack + 8 + (room > 0 ? room + 8 : 0);
    if (room > record.bytes.size() || parts.after_stack > record.bytes.size() ||
        sample.user_stack.size() > room)
        throw Error("the kernel wrote a sample whose stack does not fit in it");
    return parts;
}

void Refiner::append_trimmed(Bytes bytes, bool is_urgent, std::string& records) const {
    const Record record = record_at(bytes, false);
    Sample sample;
    const std::optional<Parts> parts = record.is_whole() ? decode(record, sample) : std::nullopt;
    if (!parts || parts->after_stack == parts->stack + 8) {
        records += text_of(bytes);
        return;
    }
    const size_t start = records.size();
    const bool drops = is_urgent || is_behind_;
    const size_t used = drops ? 0 : sample.user_stack.size() / 8 * 8;
    const size_t room = std::max<size_t>(used, 8);
    records += text_of(bytes.first(parts->stack));
    append_word(room, records);
    records += text_of(bytes.subspan(parts->stack + 8, room));
    append_word(used, records);
    records += text_of(bytes.subspan(parts->after_stack));
    set_sample_header(records, start, record.misc | (drops ? stack_was_dropped : 0U));
}

void Refiner::take_refined(std::string& refined) {
    if (failure_)
        std::rethrow_exception(failure_);
    refined += done_;
    done_.clear();
}

void Refiner::exchange(std::string& round, std::string& refined) {
    // The other thread may have been preempted while it held the lock.
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock)
        return;
    // An empty round only tells the one before it to go ahead.
    const bool is_news = !round.empty() || !changes_.of_code.empty() ||
                         !changes_.of_shared_memory.empty() ||
                         (!queue_.empty() && !queue_.back().records.empty());
    if (is_news) {
        queued_bytes_ += round.size();
        queue_.push_back({std::exchange(round, {}), std::exchange(changes_, {})});
        if (!spares_.empty()) {
            round = std::move(spares_.back());
            spares_.pop_back();
        }
    }
    is_behind_ = queued_bytes_ > most_queued_;
    take_refined(refined);
    lock.unlock();
    if (is_news)
        has_work_.notify_one();
}

void Refiner::finish(std::string& round, std::string& refined) {
    {
        const std::lock_guard lock(mutex_);
        queue_.push_back({std::exchange(round, {}), std::exchange(changes_, {})});
        is_ending_ = true;
    }
    has_work_.notify_one();
    thread_.join();
    take_refined(refined);
}

void Refiner::catch_up(std::string& round, std::string& refined) {
    finish(round, refined);
    // The buffers are as large as the longest backlog was.
    spares_.clear();
    done_.shrink_to_fit();
    kept_tables_.clear();
    std::erase_if(tables_, [](const auto& entry) { return entry.second.expired(); });
    is_ending_ = is_behind_ = false;
    thread_ = std::thread([this] { run(); });
}

void Refiner::run() try {
    std::string refined;
    for (std::unique_lock lock(mutex_);;) {
        has_work_.wait(lock, [&] { return queue_.size() > 1 || is_ending_; });
        if (queue_.empty())
            return;
        Round round = std::move(queue_.front());
        queue_.pop_front();
        const Changes next = queue_.empty() ? Changes() : std::exchange(queue_[0].changes, {});
        is_late_ = queued_bytes_ > most_queued_ + round.records.size();
        lock.unlock();

        for (const Changes* changes : {&std::as_const(round.changes), &next}) {
            for (const LiveCode::Change& change : changes->of_code)
                code_.apply(change);
            for (const LiveCode::Change& change : changes->of_shared_memory)
                accesses_->shared_memory().apply(change);
        }
        refined.clear();
        refine(round.records, refined);
        code_.forget_the_past();
        if (accesses_)
            accesses_->next_round();

        lock.lock();
        queued_bytes_ -= std::min(queued_bytes_, round.records.size());
        done_ += refined;
        round.records.clear();
        spares_.push_back(std::move(round.records));
        std::ranges::sort(spares_, {}, &std::string::capacity);
        if (spares_.size() > most_spares)
            spares_.erase(spares_.begin());
    }
} catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
}

void Refiner::refine(const std::string& records, std::string& refined) {
    for (size_t at = 0; at < records.size();) {
        const Record record = record_at(bytes_of(records).subspan(at), false);
        if (const std::optional<Parts> parts = decode(record, sample_))
            refine_sample(record, *parts, refined);
        else
            refined.append(records, at, record.length);
        at += record.length;
    }
}

void Refiner::refine_sample(const Record& record, const Parts& parts, std::string& refined) {
    const std::string_view old = text_of(record.bytes);
    const std::string_view before = old.substr(0, parts.chain),
                           between =
                               old.substr(parts.after_chain, parts.registers - parts.after_chain),
                           after = old.substr(parts.after_stack);
    code_.enter(sample_.pid, sample_.time);
    const bool times_access = is_timed(sample_.event->attr);
    AccessTimer::Access access = {{.ip = sample_.ip, .details = {Finding::not_examined}}};
    if (times_access && !is_late_)
        access = accesses_->access_of(sample_, code_);

    const size_t start = refined.size();
    refined += before;
    if (sample_.event->has(PERF_SAMPLE_CALLCHAIN)) {
        // The chain's length takes one word of the record.
        const size_t room = (UINT16_MAX - before.size() - between.size() - after.size()) / 8 - 1;
        std::vector<uint64_t>& chain =
            chains_.chain_of(sample_, code_, room, (record.misc & stack_was_dropped) != 0);
        // The first entry is a context.
        if (chain.size() > 1 && chain[1] == sample_.ip)
            chain[1] = access.found.ip;
        append_word(chain.size(), refined);
        refined += text_of(std::as_bytes(std::span(chain)));
    }
    refined += between;
    if (times_access)
        finish_timed_sample(sample_, access, access.found.is_access() ? sample_.period : 0, start,
                            after, refined);
    else
        refined += after;
    set_sample_header(refined, start,
                      (record.misc & ~unsigned{stack_was_dropped}) |
                          (access.found.is_access() ? PERF_RECORD_MISC_EXACT_IP : 0));
    if (times_access && !is_late_)
        append_nearby_stores(record, after, refined);
}

// Each is a copy of the sample, whose last fields `rest` has.
void Refiner::append_nearby_stores(const Record& record, std::string_view rest,
                                   std::string& refined) const {
    const RecordedEvent& event = nearby_stores_.value();
    // A second clock can have other fields than the first.
    if (((sample_.event->attr.sample_type ^ event.attr.sample_type) & leading_fields) != 0)
        return;
    for (const AccessTimer::Access& store : accesses_->nearby_stores()) {
        const size_t start = refined.size();
        refined += text_of(record.bytes.first(leading_offset(event.attr, 0)));
        set_leading_field(event.attr, PERF_SAMPLE_IDENTIFIER, event.ids[0],
                          std::span(refined).subspan(start));
        set_leading_field(event.attr, PERF_SAMPLE_PERIOD, 1, std::span(refined).subspan(start));
        finish_timed_sample(sample_, store, 0, start, rest, refined);
        set_sample_header(refined, start, sample_.cpu_mode() | PERF_RECORD_MISC_EXACT_IP);
    }
}

}  // namespace perfx
