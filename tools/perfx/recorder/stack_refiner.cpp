// SPDX-License-Identifier: GPL-2.0
#include "recorder/stack_refiner.h"

#include <bit>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "symbols/program.h"
#include "symbols/running_kernel.h"

namespace perfx {
namespace {

#if defined(__aarch64__)
constexpr Architecture own_architecture = Architecture::arm64;
#else
constexpr Architecture own_architecture = Architecture::x86_64;
#endif

// In a queued sample's `misc`, it says that the stack was dropped. The kernel never sets it.
constexpr uint16_t stack_was_dropped = PERF_RECORD_MISC_EXT_RESERVED;

constexpr size_t most_spares = 4;

// After a pause, a round is many megabytes. Fresh memory and doubling it would take longer than the
// kernel takes to write the next round, which would then be larger still.
void make_room(std::string& records, size_t more) {
    constexpr size_t large = 1 << 20, growth = 16, most_growth = 256 << 20;
    const size_t size = records.size();
    if (size < large || size + more <= records.capacity())
        return;
    records.reserve(size + std::min(growth * size, most_growth));
    const size_t before_page =
        -reinterpret_cast<uintptr_t>(records.data()) % static_cast<size_t>(getpagesize());
    madvise(records.data() + before_page, records.capacity() - before_page, MADV_HUGEPAGE);
}

void append_word(uint64_t word, std::string& bytes) {
    bytes += text_of(std::as_bytes(std::span(&word, 1)));
}

// Completes the sample that starts at `start` and runs to the end.
void set_sample_header(std::string& records, size_t start, unsigned misc) {
    const perf_event_header header = {PERF_RECORD_SAMPLE, static_cast<uint16_t>(misc),
                                      static_cast<uint16_t>(records.size() - start)};
    std::memcpy(&records[start], &header, sizeof(header));
}

// The kernel's copy ends at the first page that is not in memory, such as the untouched part of a
// large local buffer. Reading those pages maps the zero page there, so that later copies go on to
// `wanted`. The bytes are not used, as the stack has changed since the sample.
void fill_hole_in_stack(int pid, uint64_t first, uint64_t wanted) {
    constexpr uint64_t smallest_page = 4096;
    std::array<iovec, max_record_size / smallest_page + 2> pages{};
    std::array<char, pages.size()> unused{};
    size_t count = 0;
    for (uint64_t page = first - first % smallest_page; page <= wanted && count < pages.size();
         page += smallest_page)
        pages[count++] = {std::bit_cast<void*>(static_cast<uintptr_t>(page)), 1};
    const iovec into = {unused.data(), count};
    process_vm_readv(pid, &into, 1, pages.data(), count, 0);
}

}  // namespace

void StackRefiner::describe(Attr& attr) {
    attr.watermark = attr.wakeup_watermark = 0;
    if ((attr.sample_type & PERF_SAMPLE_STACK_USER) == 0)
        return;
    attr.sample_type &= ~uint64_t{PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER};
    attr.sample_regs_user = attr.sample_stack_user = 0;
}

StackRefiner::StackRefiner(std::vector<RecordedEvent> events, size_t most_queued)
    : events_(std::move(events)),
      most_queued_(most_queued),
      unwinder_(own_architecture, Unwinder::Callers::returns) {
    for (const RecordedEvent& event : events_) {
        for (const uint64_t id : event.ids)
            by_id_[id] = &event;
    }
    thread_ = std::thread([this] { run(); });
}

StackRefiner::~StackRefiner() {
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
std::shared_ptr<const FrameTable> StackRefiner::table_of(const MappedFile& file, bool is_new) {
    std::shared_ptr<const FrameTable> table = tables_[&file].lock();
    if (table || file.kind != MappedFile::Kind::program)
        return table;
    const ElfPointer elf = MappedFiles::image_of(file, is_new);
    tables_[&file] = table = FrameTable::of(
        elf, [this, elf, path = file.path] { return separate_debug_file(*elf, path, locator_); });
    // Any other takes memory or keeps a mount busy, so it goes when its processes have.
    if (table && (file.held || file.copy))
        kept_tables_.push_back(table);
    return table;
}

void StackRefiner::notice_mapping(const MmapRecord& map, uint64_t time, const MappedFile* file) {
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
        changes_.push_back(
            {LiveCode::Change::Kind::mapping, time, map.pid, 0, region, std::move(table)});
}

void StackRefiner::notice_task(const Record& record, uint64_t time) {
    using Kind = LiveCode::Change::Kind;
    if (record.type == PERF_RECORD_COMM) {
        if (const CommRecord comm = read_comm(record); comm.is_exec)
            changes_.push_back({Kind::exec, time, comm.pid});
    } else if (const TaskRecord task = read_task(record); task.pid == task.tid) {
        changes_.push_back({record.type == PERF_RECORD_FORK ? Kind::fork : Kind::exit, time,
                            task.pid, task.parent_pid});
    }
}

// Nothing unless the record is a sample with a stack.
std::optional<StackRefiner::Parts> StackRefiner::decode(const Record& record,
                                                        Sample& sample) const {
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
    parts.chain = static_cast<size_t>(sample.callchain.data() - record.bytes.data()) - 8;
    parts.after_chain = parts.chain + 8 * (1 + sample.callchain.size());
    parts.registers = parts.after_chain + (event->has(PERF_SAMPLE_RAW) ? 4 + sample.raw.size() : 0);
    parts.stack = parts.registers + 8 * (1 + sample.user_registers.values.size());
    // The room's size comes before it, and unless that is 0, the used size after it.
    const auto room = load<uint64_t>(record.bytes.data() + parts.stack, false);
    parts.after_stack = parts.stack + 8 + (room > 0 ? room + 8 : 0);
    return parts;
}

void StackRefiner::append_trimmed(Bytes bytes, bool is_urgent, std::string& records) {
    const Record record = record_at(bytes, false);
    const std::optional<Parts> parts = decode(record, trimmed_);
    if (!parts || parts->after_stack == parts->stack + 8) {
        records += text_of(bytes);
        return;
    }
    const size_t start = records.size();
    make_room(records, bytes.size());
    const bool drops = is_urgent || is_behind_;
    const size_t used = drops ? 0 : trimmed_.user_stack.size() / 8 * 8;
    const size_t room = std::max<size_t>(used, 8);
    records += text_of(bytes.first(parts->stack));
    append_word(room, records);
    records += text_of(bytes.subspan(parts->stack + 8, room));
    append_word(used, records);
    records += text_of(bytes.subspan(parts->after_stack));
    set_sample_header(records, start, record.misc | (drops ? stack_was_dropped : 0U));
}

void StackRefiner::take_refined(std::string& refined) {
    if (failure_)
        std::rethrow_exception(failure_);
    refined += done_;
    done_.clear();
}

void StackRefiner::exchange(std::string& round, std::string& refined) {
    // The other thread may have been preempted while it held the lock.
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock)
        return;
    // An empty round only tells the one before it to go ahead.
    const bool is_news =
        !round.empty() || !changes_.empty() || (!queue_.empty() && !queue_.back().records.empty());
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

void StackRefiner::finish(std::string& round, std::string& refined) {
    {
        const std::lock_guard lock(mutex_);
        queue_.push_back({std::exchange(round, {}), std::exchange(changes_, {})});
        is_ending_ = true;
    }
    has_work_.notify_one();
    thread_.join();
    take_refined(refined);
}

void StackRefiner::run() try {
    std::string refined;
    for (std::unique_lock lock(mutex_);;) {
        has_work_.wait(lock, [&] { return queue_.size() > 1 || is_ending_; });
        if (queue_.empty())
            return;
        Round round = std::move(queue_.front());
        queue_.pop_front();
        const std::vector<LiveCode::Change> next =
            queue_.empty() ? std::vector<LiveCode::Change>() : std::exchange(queue_[0].changes, {});
        lock.unlock();

        for (const auto* changes : {&std::as_const(round.changes), &next}) {
            for (const LiveCode::Change& change : *changes)
                code_.apply(change);
        }
        refined.clear();
        refine(round.records, refined);
        code_.forget_the_past();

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

void StackRefiner::refine(const std::string& records, std::string& refined) {
    for (size_t at = 0; at < records.size();) {
        const Record record = record_at(bytes_of(records).subspan(at), false);
        if (const std::optional<Parts> parts = decode(record, sample_))
            refine_sample(record, *parts, refined);
        else
            refined.append(records, at, record.length);
        at += record.length;
    }
}

void StackRefiner::refine_sample(const Record& record, const Parts& parts, std::string& refined) {
    const std::string_view old = text_of(record.bytes);
    const std::string_view before = old.substr(0, parts.chain),
                           between =
                               old.substr(parts.after_chain, parts.registers - parts.after_chain),
                           after = old.substr(parts.after_stack);
    // A kernel thread's chain stays as it is, and so does a 32-bit thread's.
    const bool unwinds = unwinder_.can_unwind(sample_);
    chain_.clear();
    size_t kernel_frames = 0;
    for (size_t i = 0; i < sample_.callchain.size(); i++) {
        if (unwinds && sample_.callchain[i] == PERF_CONTEXT_USER)
            break;
        chain_.push_back(sample_.callchain[i]);
        kernel_frames += chain_.back() < PERF_CONTEXT_MAX ? 1 : 0;
    }

    if (unwinds) {
        // The chain's length, the context and the mark take three words of the record.
        const size_t depth = sample_.event->attr.sample_max_stack;
        const size_t room =
            (UINT16_MAX - before.size() - between.size() - after.size()) / 8 - chain_.size() - 3;
        const size_t most =
            depth != 0 ? std::min(depth - std::min(depth, kernel_frames), room) : room;
        chain_.push_back(PERF_CONTEXT_USER);
        const size_t first = chain_.size();
        const bool was_dropped = (record.misc & stack_was_dropped) != 0;
        code_.enter(sample_.pid, sample_.time);
        StackEnd end = unwinder_.unwind(sample_, code_, most, chain_);
        if (const uint64_t wanted = unwinder_.missed_address(), start = unwinder_.stack_start();
            end == StackEnd::beyond_the_copy && !was_dropped && wanted != 0 &&
            wanted - start + 8 <= sample_.event->attr.sample_stack_user)
            fill_hole_in_stack(sample_.tid, start + sample_.user_stack.size(), wanted);
        if (was_dropped && end != StackEnd::whole)
            end = StackEnd::not_unwound;
        if (chain_.size() == first)
            chain_.pop_back();
        else
            stacks_++;
        if (end != StackEnd::whole) {
            chain_.push_back(mark_of(end));
            unfinished_++;
        }
    }

    const size_t start = refined.size();
    refined += before;
    append_word(chain_.size(), refined);
    refined += text_of(std::as_bytes(std::span(chain_)));
    refined.append(between).append(after);
    set_sample_header(refined, start, record.misc & ~unsigned{stack_was_dropped});
}

}  // namespace perfx
