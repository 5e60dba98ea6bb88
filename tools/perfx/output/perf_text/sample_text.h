// SPDX-License-Identifier: GPL-2.0
// One sample as `perf script` prints it.
#pragma once

#include <deque>

#include "analysis/session/tracepoints.h"
#include "analysis/types/access_typer.h"
#include "base/key_table.h"
#include "base/line_buffer.h"
#include "output/perf_text/script_fields.h"

namespace perfx {

struct AllocationSpan;

struct SampleStyle {
    // By the event's index.
    std::vector<FieldSet> fields;
    bool call_chains = true;
    size_t most_frames = SIZE_MAX;
    bool nanoseconds = false;
    // Taken off each time.
    uint64_t time_origin = 0;
    // Each time is left for TimeDeltas to print.
    bool marks_times = false;

    bool shows_symbols() const;
};

// For one thread.
class SampleText {
public:
    SampleText(const Session& session, const SampleStyle& style, Resolver& resolver);

    // The resolver must have entered the sample.
    void append(const Sample& sample, const Thread& thread, LineBuffer& out);
    // Only the fields that say who and when, to put before another kind of record.
    void append_start(const Sample& sample, const Thread& thread, LineBuffer& out);

    // Each prints one field, and script_fields() says which.
    void comm();
    void pid();
    void tid();
    void cpu();
    void irq();
    void misc();
    void time_of_day();
    void time();
    void period();
    void event();
    void trace();
    void data_address();
    void data_source();
    void weight();
    void instruction_latency();
    void stage_latency();
    void cgroup();
    void code();
    void interrupt_registers();
    void user_registers();
    void branch_addresses();
    void branch_symbols();
    void branch_offsets();
    void bpf_output();
    void physical_address();
    void data_page_size();
    void code_page_size();
    void data_type();
    void allocation_size();
    void allocation_offset();
    void allocation_site();
    void allocation_stack();

private:
    struct EventText {
        std::vector<void (SampleText::*)()> printers;
        // Of those, how many say who, and how many say who and when.
        size_t who_count = 0;
        size_t start_count = 0;
        std::string label;
        // Its code is one address with a symbol, and no source line.
        bool has_plain_code = false;
    };

    void print(const Sample& sample, const Thread& thread, size_t count, LineBuffer& out);
    void who(const EventText& text);
    Comm shown_comm() const;
    bool has(Field field) const { return fields_.has(field); }
    bool shows_chain() const;
    const AllocationSpan* allocation() const;
    void symbol(const Location& location, bool with_offset);
    void binary(const Location& location);
    void place(const Location& location);
    void source_line(const Location& location, const std::optional<SourceLine>& line);
    void frame(const Location& location);
    void chain_lines(Location location);
    void registers(const Registers& registers, uint64_t mask);
    void branches(Field form);

    // The text for a number of some kind, which is made once.
    enum class Memo : uint64_t {
        comm,
        padded_comm,
        symbol,
        binary,
        data_source,
        irq,
        data_type,
        allocation_site,
        allocation_stack
    };
    template <typename Make>
    std::string_view remembered(Memo kind, uint64_t number, const Make& make);
    struct RecentMemo {
        uint64_t number = 0;
        // One more than the kind, so that 0 is none.
        uint32_t kind = 0;
        uint32_t size = 0;
        const char* text = nullptr;
    };
    template <typename Make>
    void recall(Memo kind, uint64_t number, const Make& make, RecentMemo& recent);

    // A short text and what it was made from. It is copied whole, which takes no branch.
    template <typename Key, size_t capacity>
    struct ShortText {
        template <typename Print>
        void append(const Key& wanted, LineBuffer& out, const Print& print);

        Key key{};
        // 0 if it has none.
        size_t size = 0;
        std::array<char, capacity> text{};
    };

    // A symbol's text, and the addresses in a block of 64 that have been found to be in it.
    struct NamedBlock {
        uint64_t block = 0;
        uint64_t addresses = 0;
        const char* name = nullptr;
        uint32_t binary = 0;
        uint16_t name_size = 0;
        // From the symbol's start to the block's end.
        uint16_t reach = 0;
    };
    // One function often ends in the block in which the next starts.
    struct alignas(64) NamedBlocks {
        std::array<NamedBlock, 2> ways;
    };
    NamedBlocks& blocks_of(const Location& location);
    void plain_code();
    void learn_symbol(NamedBlocks& blocks);
    std::string_view name_of(const Symbol& symbol);

    const Session& session_;
    const SampleStyle& style_;
    Resolver& resolver_;
    TracepointPrinter tracepoints_;
    AccessTyper typer_{session_};
    const bool forgets_exited_;
    std::vector<EventText> events_;
    // Each text's index in `texts_`, plus one. The recent ones are also where a hash says.
    KeyTable memos_{1};
    std::deque<std::string> texts_;
    std::array<RecentMemo, 4096> recent_memos_;
    // The fields that say who, by a hash of what they show, and the last of two other fields.
    std::array<ShortText<std::array<uint64_t, 4>, 48>, 1024> whos_;
    ShortText<uint64_t, 16> seconds_, period_;
    // For plain code, which this resolver finds with no symbol. The blocks name it with one cache
    // miss, where the symbol table and the memos take five.
    Resolver unnamed_{session_, false};
    Location code_;
    std::vector<NamedBlocks> named_blocks_;
    // For each frame of a chain, where its lines start in `frame_texts_`, and their size.
    KeyTable frame_places_{2};
    LineBuffer frame_texts_;

    const Sample* sample_ = nullptr;
    const Thread* thread_ = nullptr;
    FieldSet fields_;
    LineBuffer* out_ = nullptr;
};

}  // namespace perfx
