// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/sample_text.h"

#include <fmt/core.h>
#include <new>

#include "analysis/allocations/allocation_index.h"
#include "analysis/query/allocation_cells.h"
#include "analysis/query/code_cells.h"
#include "analysis/session/event_labels.h"
#include "analysis/session/irq_labels.h"
#include "base/text.h"
#include "model/data_source.h"
#include "output/perf_text/header_text.h"
#include "output/perf_text/record_text.h"
#include "output/perf_text/time_deltas.h"

namespace perfx {
namespace {

constexpr size_t named_block_sets = 4096;

// The numbers below 1,000 in four characters. With zeros, the last of those is spare.
constexpr auto small_numbers(char fill) {
    std::array<std::array<char, 4>, 1000> texts{};
    for (size_t number = 0; number < texts.size(); number++) {
        texts[number].fill(fill);
        size_t at = fill == '0' ? 3 : 4;
        for (size_t left = number; left > 0 || texts[number][3] == ' '; left /= 10)
            texts[number][--at] = static_cast<char>('0' + left % 10);
    }
    return texts;
}
constexpr auto with_zeros = small_numbers('0'), with_spaces = small_numbers(' ');

void append_latency(uint64_t cycles, LineBuffer& out) {
    if (cycles < with_spaces.size())
        std::memcpy(out.blank(16) + 12, with_spaces[cycles].data(), 4);
    else
        out.decimal(cycles, 16);
}

}  // namespace

bool SampleStyle::shows_symbols() const {
    return std::ranges::any_of(fields, [](const FieldSet& set) {
        return set.has(Field::sym) || set.has(Field::brstacksym) || set.has(Field::typeoff);
    });
}

SampleText::SampleText(const Session& session, const SampleStyle& style, Resolver& resolver)
    : session_(session),
      style_(style),
      resolver_(resolver),
      tracepoints_(session),
      forgets_exited_(!session.recording().features.present.contains(feature::auxtrace)) {
    const Recording& recording = session.recording();
    size_t widest = 0;
    for (const RecordedEvent& event : recording.events.all()) {
        EventText& text = events_.emplace_back();
        text.label = printable(label_of(event, recording.features));
        widest = std::max(widest, text.label.size());
        FieldSet fields = style.fields[event.index];
        if (event.attr.type != PERF_TYPE_TRACEPOINT)
            fields.set(Field::trace, false);
        if (event.attr.type != PERF_TYPE_SOFTWARE || event.attr.config != PERF_COUNT_SW_BPF_OUTPUT)
            fields.set(Field::bpf_output, false);
        text.has_plain_code = fields.has(Field::ip) && fields.has(Field::sym) &&
                              !fields.has(Field::srcline) &&
                              !(style.call_chains && event.has(PERF_SAMPLE_CALLCHAIN));
        if (text.has_plain_code)
            named_blocks_.resize(named_block_sets);
        for (size_t i = 0; i < script_fields().size(); i++) {
            if (fields.has(Field{i}) && script_fields()[i].print != nullptr)
                text.printers.push_back(script_fields()[i].print);
            if (Field{i} == Field::misc)
                text.who_count = text.printers.size();
            if (Field{i} == Field::time)
                text.start_count = text.printers.size();
        }
    }
    // A name from a damaged file could otherwise widen every line without bound.
    constexpr size_t most_padding = 128;
    for (EventText& text : events_)
        text.label = fmt::format("{:>{}}: ", text.label, std::min(widest, most_padding));
}

template <typename Make>
[[gnu::noinline]] void SampleText::recall(Memo kind, uint64_t number, const Make& make,
                                          RecentMemo& recent) {
    uint64_t& successor = *memos_[std::array{static_cast<uint64_t>(kind), number}];
    if (successor == 0) {
        texts_.push_back(printable(make()));
        successor = texts_.size();
    }
    const std::string& text = texts_[successor - 1];
    recent = {number, static_cast<uint32_t>(kind) + 1, static_cast<uint32_t>(text.size()),
              text.data()};
}

template <typename Make>
[[gnu::always_inline]] inline std::string_view SampleText::remembered(Memo kind, uint64_t number,
                                                                      const Make& make) {
    const uint64_t hash = (number + (static_cast<uint64_t>(kind) << 40)) * 0x9e3779b97f4a7c15;
    RecentMemo& recent = recent_memos_[(hash >> 32) * recent_memos_.size() >> 32];
    if (recent.number != number || recent.kind != static_cast<uint32_t>(kind) + 1) [[unlikely]]
        recall(kind, number, make, recent);
    return {recent.text, recent.size};
}

template <typename Key, size_t capacity>
template <typename Print>
[[gnu::always_inline]] inline void SampleText::ShortText<Key, capacity>::append(
    const Key& wanted, LineBuffer& out, const Print& print) {
    if (size != 0 && std::memcmp(&key, &wanted, sizeof(key)) == 0) [[likely]] {
        char* const start = out.room(capacity);
        std::memcpy(start, text.data(), capacity);
        return out.end_at(start + size);
    }
    const size_t start = out.size();
    print();
    key = wanted;
    size = out.size() - start <= capacity ? out.size() - start : 0;
    if (size != 0)
        std::memcpy(text.data(), out.room(capacity) - size, capacity);
}

// Its id may be another's by now, so perf drops its name, and what reads `script` expects that.
inline Comm SampleText::shown_comm() const {
    return thread_->has_exited && forgets_exited_ ? History::unnamed(thread_->tid) : thread_->comm;
}

[[gnu::always_inline]] inline void SampleText::who(const EventText& text) {
    const Sample& sample = *sample_;
    const auto pair = [](auto high, auto low) {
        return uint64_t{static_cast<uint32_t>(high)} << 32 | static_cast<uint32_t>(low);
    };
    const std::array key = {pair(sample.pid, sample.tid), pair(sample.handler, sample.cpu),
                            pair(sample.event->index, sample.cpu_mode()),
                            static_cast<uint64_t>(shown_comm())};
    const uint64_t hash = (key[0] + (key[1] << 20) + (key[2] << 12)) * 0x9e3779b97f4a7c15;
    whos_[(hash >> 32) * whos_.size() >> 32].append(key, *out_, [&] {
        for (const auto printer : std::span(text.printers).first(text.who_count))
            (this->*printer)();
    });
}

void SampleText::print(const Sample& sample, const Thread& thread, size_t count, LineBuffer& out) {
    sample_ = &sample;
    thread_ = &thread;
    fields_ = style_.fields[sample.event->index];
    out_ = &out;
    const EventText& text = events_[sample.event->index];
    who(text);
    for (const auto printer :
         std::span(text.printers.data() + text.who_count, count - text.who_count))
        (this->*printer)();
}

inline SampleText::NamedBlocks& SampleText::blocks_of(const Location& location) {
    const uint64_t number = location.binary->number;
    return named_blocks_[((location.symbol_address >> 6) + number * 1237) % named_block_sets];
}

void SampleText::append(const Sample& sample, const Thread& thread, LineBuffer& out) {
    const EventText& text = events_[sample.event->index];
    if (text.has_plain_code) {
        // The block reaches the cache while the fields before the code are printed.
        unnamed_.enter(sample);
        // It is made in place, as a copy would wait for the stores that made it.
        new (&code_) Location(unnamed_.code(sample.ip, sample.cpu_mode()));
        if (code_.binary != nullptr)
            __builtin_prefetch(&blocks_of(code_));
    }
    print(sample, thread, text.printers.size(), out);
    if (fields_.any())
        out << '\n';
}

void SampleText::append_start(const Sample& sample, const Thread& thread, LineBuffer& out) {
    print(sample, thread, events_[sample.event->index].start_count, out);
}

bool SampleText::shows_chain() const {
    return style_.call_chains && has(Field::ip) && sample_->event->has(PERF_SAMPLE_CALLCHAIN);
}

void SampleText::comm() {
    const Comm comm = shown_comm();
    const bool is_padded = !shows_chain();
    *out_ << remembered(
        is_padded ? Memo::padded_comm : Memo::comm, static_cast<uint64_t>(comm), [&] {
            const std::string name = printable(session_.history().name_of(comm));
            return std::string(is_padded ? 16 - std::min<size_t>(name.size(), 16) : 0, ' ') + name +
                   ' ';
        });
}

void SampleText::pid() {
    out_->decimal(sample_->pid, 7) << (has(Field::tid) ? '/' : ' ');
}

void SampleText::tid() {
    const size_t start = out_->size();
    out_->decimal(sample_->tid, has(Field::pid) ? 0 : 7);
    const size_t spaces = 8 - std::min<size_t>(out_->size() - start, 7);
    out_->end_at(out_->blank(8) + spaces);
}

void SampleText::cpu() {
    *out_ << '[';
    if (sample_->cpu < 0)
        *out_ << fmt::format("{:03}", sample_->cpu);
    else
        out_->decimal(sample_->cpu, 3, '0');
    *out_ << "] ";
}

void SampleText::irq() {
    const uint32_t handler = sample_->handler;
    *out_ << remembered(Memo::irq, handler, [&] {
        return irq_label(handler, session_.recording().features);
    }) << ' ';
}

void SampleText::misc() {
    *out_ << std::string_view(" KUHGg  ")[sample_->cpu_mode()] << "     ";
}

void SampleText::time_of_day() {
    const ClockReference& clock = session_.recording().features.clock.value();
    *out_ << wall_clock_text(clock.wall_time + (sample_->time - clock.time), style_.nanoseconds)
          << ' ';
}

void SampleText::time() {
    constexpr uint64_t second = 1'000'000'000;
    const uint64_t time = sample_->time - std::min(sample_->time, style_.time_origin);
    const auto fraction = static_cast<uint32_t>(time % second);
    LineBuffer& out = *out_;
    if (style_.marks_times) [[unlikely]]
        return TimeDeltas::mark(time, out);
    seconds_.append(time / second, out, [&] { out.decimal(time / second, 5) << '.'; });
    char* const digits = out.room(16);
    std::memcpy(digits, with_zeros[fraction / 1'000'000].data(), 4);
    std::memcpy(digits + 3, with_zeros[fraction / 1000 % 1000].data(), 4);
    if (style_.nanoseconds)
        std::memcpy(digits + 6, with_zeros[fraction % 1000].data(), 4);
    char* const end = digits + (style_.nanoseconds ? 9 : 6);
    end[0] = ':';
    end[1] = ' ';
    out.end_at(end + 2);
}

void SampleText::period() {
    period_.append(sample_->period, *out_, [&] { out_->decimal(sample_->period, 10) << ' '; });
}

void SampleText::event() {
    *out_ << events_[sample_->event->index].label;
}

void SampleText::trace() {
    if (sample_->raw.empty())
        return;
    // Many formats end in a line break of their own.
    const std::string_view text = tracepoints_.text_of(*sample_);
    *out_ << printable(text.substr(0, text.find_last_not_of('\n') + 1));
}

void SampleText::data_address() {
    out_->hex(sample_->addr, 16);
    // As in perf, only a fault's address is named here.
    if (!sample_->event->counts_page_faults())
        return;
    const Location location =
        resolver_.named(resolver_.anywhere(sample_->addr, sample_->cpu_mode()));
    if (has(Field::sym)) {
        *out_ << ' ';
        symbol(location, has(Field::symoff));
    }
    binary(location);
}

void SampleText::data_source() {
    const uint64_t source = sample_->data_src;
    *out_ << remembered(Memo::data_source, source, [&] {
        namespace ds = data_source;
        return fmt::format("{:<88}",
                           fmt::format("{:16x} |OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK  {}", source,
                                       ds::operation(source), ds::level(source), ds::snoop(source),
                                       ds::tlb(source), ds::lock(source), ds::block(source)));
    });
}

void SampleText::data_type() {
    const unsigned mode = sample_->cpu_mode();
    const TypedAccess& access = typer_.of(*sample_, resolver_.code(sample_->ip, mode),
                                          resolver_.named(resolver_.anywhere(sample_->addr, mode)));
    *out_ << ' ' << remembered(Memo::data_type, reinterpret_cast<uintptr_t>(&access), [&] {
        return type_offset_text(access);
    });
}

void SampleText::weight() {
    append_latency(sample_->weight, *out_);
}

void SampleText::instruction_latency() {
    append_latency(sample_->instruction_latency, *out_);
}

void SampleText::stage_latency() {
    append_latency(sample_->stage_latency, *out_);
}

void SampleText::cgroup() {
    const std::string* path = session_.history().cgroup_path(sample_->cgroup);
    *out_ << ' ' << (path != nullptr ? printable(*path) : "unknown");
}

[[gnu::always_inline]] inline std::string_view SampleText::name_of(const Symbol& symbol) {
    return remembered(Memo::symbol, reinterpret_cast<uintptr_t>(&symbol),
                      [&] { return session_.name_of(symbol); });
}

[[gnu::always_inline]] inline void SampleText::symbol(const Location& location, bool with_offset) {
    if (location.symbol == nullptr) {
        *out_ << "[unknown]";
        return;
    }
    *out_ << name_of(*location.symbol);
    if (with_offset)
        (*out_ << "+0x").hex(location.symbol_address - location.symbol->start);
}

[[gnu::always_inline]] inline void SampleText::binary(const Location& location) {
    if (!has(Field::dso))
        return;
    if (location.binary == nullptr) {
        *out_ << " ([unknown])";
        return;
    }
    const std::string_view text = remembered(Memo::binary, location.binary->number, [&] {
        return " (" + location.binary->long_name + ')';
    });
    if (has(Field::dsoff) && !location.binary->is_absolute)
        (*out_ << text.substr(0, text.size() - 1) << "+0x").hex(location.symbol_address) << ')';
    else
        *out_ << text;
}

[[gnu::always_inline]] inline void SampleText::place(const Location& location) {
    out_->hex(location.address, 16);
    if (has(Field::sym)) {
        *out_ << ' ';
        symbol(location, has(Field::symoff));
    }
    if (!location.is_inlined)
        binary(location);
}

void SampleText::source_line(const Location& location, const std::optional<SourceLine>& line) {
    if (line)
        (*out_ << "\n  " << printable(line->path) << ':').decimal(line->line);
    else
        (*out_ << "\n  " << printable(location.binary->short_name) << '[')
                .hex(location.symbol_address)
            << ']';
}

void SampleText::frame(const Location& location) {
    place(location);
    if (has(Field::srcline) && location.binary != nullptr)
        source_line(location, session_.source_line(*location.binary, location.executing()));
}

// Prints a line for each call that was inlined at the address, and then one for its symbol.
[[gnu::noinline]] void SampleText::chain_lines(Location location) {
    const bool with_lines = has(Field::srcline);
    // Only a name or a line tells the frames at one address apart.
    if (location.binary == nullptr || !(has(Field::sym) || with_lines) ||
        !session_.may_have_inlined_calls(*location.binary, with_lines)) {
        *out_ << '\t';
        frame(location);
        *out_ << '\n';
        return;
    }
    const Symbol* const own = location.symbol;
    for (const SourceFrame& source :
         session_.frames_at(*location.binary, location.executing(), with_lines)) {
        location.symbol = source.is_inlined ? source.function : own;
        location.is_inlined = source.is_inlined;
        *out_ << '\t';
        place(location);
        if (with_lines)
            source_line(location, source.line);
        if (source.is_inlined)
            *out_ << inlined_suffix;
        *out_ << '\n';
    }
}

// Prints the symbol of `code_`, and notes it in the blocks if it fits there.
[[gnu::noinline]] void SampleText::learn_symbol(NamedBlocks& blocks) {
    const Location location = resolver_.named(code_);
    symbol(location, has(Field::symoff));
    if (location.symbol == nullptr)
        return;
    const std::string_view name = name_of(*location.symbol);
    const uint64_t block = location.symbol_address >> 6;
    const uint64_t reach = (location.symbol_address | 63) - location.symbol->start;
    if (name.size() > UINT16_MAX || reach > UINT16_MAX)
        return;
    const auto is_it = [&](const NamedBlock& way) {
        return way.block == block && way.binary == location.binary->number &&
               way.name == name.data();
    };
    auto& [newer, older] = blocks.ways;
    if (!is_it(newer))
        std::swap(newer, older);
    if (!is_it(newer))
        newer = {block,
                 0,
                 name.data(),
                 location.binary->number,
                 static_cast<uint16_t>(name.size()),
                 static_cast<uint16_t>(reach)};
    newer.addresses |= uint64_t{1} << (location.symbol_address & 63);
}

[[gnu::always_inline]] inline void SampleText::plain_code() {
    char* const start = out_->room(1 + number_room);
    *start = ' ';
    char* const end = write_hex_field(start + 1, code_.address, 16, ' ');
    *end = ' ';
    out_->end_at(end + 1);

    NamedBlocks& blocks = blocks_of(code_);
    const uint64_t within = code_.symbol_address & 63;
    const auto holds = [&](const NamedBlock& way) {
        const uint64_t other =
            (way.block ^ code_.symbol_address >> 6) | (way.binary ^ code_.binary->number);
        return way.addresses >> within & static_cast<uint64_t>(other == 0);
    };
    if (const NamedBlock& way = blocks.ways[holds(blocks.ways[1])]; holds(way) != 0) [[likely]] {
        *out_ << std::string_view(way.name, way.name_size);
        if (has(Field::symoff))
            (*out_ << "+0x").hex(way.reach + within - 63);
    } else {
        learn_symbol(blocks);
    }
    binary(code_);
}

void SampleText::code() {
    if (events_[sample_->event->index].has_plain_code && code_.binary != nullptr)
        return plain_code();
    if (!shows_chain()) {
        *out_ << ' ';
        frame(resolver_.code(sample_->ip, sample_->cpu_mode()));
        return;
    }
    *out_ << '\n';
    constexpr size_t most_kept = 8 << 20;
    if (frame_texts_.size() > most_kept) {
        frame_places_ = KeyTable(2);
        frame_texts_.clear();
    }
    resolver_.for_each_frame(*sample_, style_.most_frames, [&](const Location& location) {
        const uint64_t binary = location.binary != nullptr ? location.binary->number : 0;
        uint64_t* where =
            frame_places_[std::array{binary << 32 | sample_->event->index << 1 | location.is_return,
                                     location.address, location.symbol_address}];
        if (where[1] == 0) [[unlikely]] {
            LineBuffer* const out = std::exchange(out_, &frame_texts_);
            where[0] = frame_texts_.size();
            chain_lines(location);
            where[1] = frame_texts_.size() - where[0];
            out_ = out;
        }
        *out_ << frame_texts_.view().substr(where[0], where[1]);
    });
}

void SampleText::registers(const Registers& registers, uint64_t mask) {
    if (registers.values.size() == 0)
        return;
    (*out_ << " ABI:").decimal(registers.abi) << ' ';
    for (const auto& [name, value] :
         named_registers(registers, mask, session_.recording().features.architecture))
        (out_->right(name, 5) << ":0x").hex(value) << ' ';
}

void SampleText::interrupt_registers() {
    registers(sample_->interrupt_registers, sample_->event->attr.sample_regs_intr);
}

void SampleText::user_registers() {
    registers(sample_->user_registers, sample_->event->attr.sample_regs_user);
}

void SampleText::branches(Field form) {
    const auto end = [&](uint64_t address) {
        const Location location = resolver_.anywhere(address, sample_->cpu_mode());
        const uint64_t offset = location.mapping != nullptr && location.binary->is_absolute
                                    ? address - location.mapping->start
                                    : location.symbol_address;
        if (form == Field::brstacksym)
            symbol(resolver_.named(location), true);
        else
            (*out_ << "0x").hex(form == Field::brstackoff ? offset : address);
        binary(location);
    };
    for (size_t i = 0; i < sample_->branch_count(); i++) {
        const Branch branch = sample_->branch(i);
        if (form != Field::brstacksym || i == 0)
            *out_ << ' ';
        end(branch.from);
        *out_ << '/';
        end(branch.to);
        *out_ << '/'
              << (branch.predicted      ? 'P'
                  : branch.mispredicted ? 'M'
                                        : '-')
              << '/' << (branch.in_transaction ? 'X' : '-') << '/' << (branch.aborted ? 'A' : '-')
              << '/';
        out_->decimal(branch.cycles)
            << '/' << branch_type_name(branch) << '/'
            << (branch.speculation != 0 ? speculation_name(branch) : "-") << ' ';
    }
}

void SampleText::branch_addresses() {
    branches(Field::brstack);
}

void SampleText::branch_symbols() {
    if (!has(Field::brstack))
        branches(Field::brstacksym);
}

void SampleText::branch_offsets() {
    if (!has(Field::brstack) && !has(Field::brstacksym))
        branches(Field::brstackoff);
}

void SampleText::bpf_output() {
    *out_ << " raw=" << hex_of(sample_->raw);
}

void SampleText::physical_address() {
    out_->hex(sample_->phys_addr, 16);
}

void SampleText::data_page_size() {
    *out_ << ' ' << page_size_name(sample_->data_page_size);
}

void SampleText::code_page_size() {
    *out_ << ' ' << page_size_name(sample_->code_page_size);
}

const AllocationSpan* SampleText::allocation() const {
    static constexpr AllocationSpan untracked;
    const AllocationIndex* index = session_.allocations();
    return index != nullptr ? index->find(sample_->pid, sample_->addr, sample_->time) : &untracked;
}

void SampleText::allocation_size() {
    const AllocationSpan* span = allocation();
    *out_ << ' ' << (span != nullptr && span->is_object() ? std::to_string(span->size) : "N/A");
}

void SampleText::allocation_offset() {
    const AllocationSpan* span = allocation();
    *out_ << ' '
          << (span != nullptr && span->is_object() ? std::to_string(span->offset_of(sample_->addr))
                                                   : "N/A");
}

void SampleText::allocation_site() {
    const uint64_t word = allocation_word(allocation());
    *out_ << ' ' << remembered(Memo::allocation_site, word, [&] {
        return allocation_site_name(session_, word);
    });
}

void SampleText::allocation_stack() {
    const uint64_t word = allocation_word(allocation());
    *out_ << ' ' << remembered(Memo::allocation_stack, word, [&] {
        return allocation_stack_text(allocation_stack_names(session_, word));
    });
}

}  // namespace perfx
