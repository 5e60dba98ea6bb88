// SPDX-License-Identifier: GPL-2.0
// A recording that has been opened, and the only code that walks its chunks.
//
// A Session is the result of pass 1: the index of chunks, and the history of which thread had which
// name and which maps. Both are immutable, so all threads of pass 2 (pass.h) share them. Only
// symbols are read later, each binary under a lock of its own when a sample first needs it.
#pragma once

#include <atomic>
#include <mutex>

#include "analysis/session/history.h"
#include "analysis/session/spe_trace.h"
#include "analysis/session/topology.h"

namespace perfx {

class BinaryTypes;
class AllocationIndex;
class FrameTable;

struct SessionOptions {
    ReadOptions read;
    // What the user chose. The recording supplies the rest.
    SymbolSources symbols;
    Itrace itrace;
    bool demangle = true;
    bool full_source_paths = false;
    bool reads_jitdumps = true;
    bool inlined_calls = true;
    // Pass 2 gives data addresses to the samples of a clock that have registers, as perf's can.
    bool times_accesses = false;
    // Unless it is null, the kernel and the files that have an id are read through this store. It
    // serves many recordings of one boot, so that each does not read them again.
    std::shared_ptr<SymbolStore> shared_symbols;
};

// One of the functions that an instruction is in.
struct SourceFrame {
    // Null only if there is no symbol there.
    const Symbol* function = nullptr;
    bool is_inlined = false;
    // That of the instruction in the innermost frame, and that of the call in the others.
    std::optional<SourceLine> line;
};

class Session {
public:
    Session(const std::string& path, const SessionOptions& options);

    const SessionOptions& options() const { return options_; }
    // The user's choices, with what the recording adds to them.
    SymbolSources symbol_sources() const;
    const Recording& recording() const { return recording_; }
    const std::optional<SpeTrace>& spe() const { return spe_; }
    // The trace's context packets have the ids of another PID namespace, and must be ignored.
    bool has_foreign_spe_contexts() const { return has_foreign_spe_contexts_; }
    // By the event's index, whether any of its samples has a latency. The first call reads samples.
    const std::vector<bool>& weighted_events() const;
    const History& history() const { return history_; }
    // Null unless the recorder tracked allocations.
    const AllocationIndex* allocations() const { return allocations_.get(); }
    const Topology& topology() const { return topology_; }

    // A binary's symbols are read when they are first asked for.
    const Symbol* symbol_at(const Binary& binary, uint64_t symbol_address) const {
        if (!binary.spec)
            return binary.only_symbol ? &*binary.only_symbol : nullptr;
        return object_of(binary).find(symbol_address);
    }
    // Null if the binary's file was not found, or is of an architecture that is not unwound.
    const FrameTable* frame_table(const Binary& binary) const;
    // Null if the binary has no DWARF that can be read.
    BinaryTypes* types_of(const Binary& binary) const;
    // The symbol address of data, which can lie in zero-filled memory that goes on from a file's
    // mapping. Nothing if `address` is past the mapping's end, and in no such memory.
    std::optional<uint64_t> symbol_address_of_data(const Mapping& mapping, uint64_t address) const;
    std::string name_of(const Symbol& symbol) const;
    // Its path is as short as the options ask.
    std::optional<SourceLine> source_line(const Binary& binary, uint64_t symbol_address) const;
    // The text of one of the binary's source files, from this machine or else from debuginfod.
    std::optional<std::string> source_text(const Binary& binary, const std::string& full_path,
                                           const std::string& prefix) const;
    // For what only a listing of code asks. It is null if the binary has no file or list.
    const Object* symbols_of(const Binary& binary) const {
        return binary.spec ? &object_of(binary) : nullptr;
    }
    // The functions that were inlined at an address, innermost first, and then its symbol. So there
    // is at least one. Without `with_lines`, none has a line.
    std::vector<SourceFrame> frames_at(const Binary& binary, uint64_t symbol_address,
                                       bool with_lines) const;
    // The same with lines and inlined calls, and with whole paths, whatever the options say.
    std::vector<SourceFrame> frames_with_full_paths(const Binary& binary,
                                                    uint64_t symbol_address) const;
    // Whether frames_at() can give more than one.
    bool may_have_inlined_calls(const Binary& binary, bool with_lines = false) const {
        return options_.inlined_calls && binary.spec &&
               object_of(binary).may_have_inlined_calls(with_lines);
    }
    // Of the binaries whose symbols were asked for.
    std::vector<SymbolProblem> symbol_problems() const;
    std::vector<ArchiveMember> archive_members() const { return symbols_.archive_members(); }

private:
    struct Slot {
        std::atomic<const Object*> object = nullptr;
        std::mutex loading;
        std::once_flag has_frame_table;
        std::shared_ptr<const FrameTable> frame_table;
        std::once_flag has_types;
        std::shared_ptr<BinaryTypes> types;
    };

    const Object& object_of(const Binary& binary) const {
        const Object* object = slots_[binary.number].object.load(std::memory_order_acquire);
        return object != nullptr ? *object : load(binary);
    }
    const Object& load(const Binary& binary) const;
    SymbolStore& store_of(const ObjectSpec& spec) const;
    std::shared_ptr<const AllocationIndex> read_allocations();
    // The part of symbol_sources() that needs no history.
    SymbolSources file_sources() const;
    std::optional<SourceLine> shortened(std::optional<SourceLine> line) const;

    const SessionOptions options_;
    Recording recording_;
    const std::optional<SpeTrace> spe_;
    const std::shared_ptr<const AllocationIndex> allocations_ = read_allocations();
    const History history_;
    const bool has_foreign_spe_contexts_;
    mutable std::once_flag has_weighted_events_;
    mutable std::vector<bool> weighted_events_;
    const Topology topology_{recording_.features};
    mutable SymbolStore symbols_;
    mutable std::vector<Slot> slots_;
};

}  // namespace perfx
