// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/session.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "analysis/allocations/allocation_index.h"
#include "analysis/session/accesses.h"
#include "analysis/session/trace_formats.h"
#include "base/clock.h"
#include "symbols/jitdump_finder.h"
#include "symbols/types/binary_types.h"
#include "unwind/frame_table.h"

namespace perfx {
namespace {

bool is_this_host(const std::string& name) {
    utsname own{};
    return name.empty() || (uname(&own) == 0 && name == own.nodename);
}

// On another machine this is no proof, as the same file may have been installed later.
bool seems_replaced(const Binary& binary, time_t recorded) {
    struct stat status {};
    return binary.is(ObjectSpec::Kind::file) && binary.spec->file_id().empty() &&
           !binary.spec->is_lost && stat(binary.spec->path.c_str(), &status) == 0 &&
           recorded != 0 && status.st_mtime > recorded;
}

}  // namespace

Session::Session(const std::string& path, const SessionOptions& options)
    : options_(options),
      recording_(open_recording(path, options.read)),
      spe_(SpeTrace::open(recording_, options.itrace, options.read.jobs)),
      history_(recording_, options.reads_jitdumps
                               ? std::make_unique<JitDumpFinder>(recording_, file_sources())
                               : nullptr),
      has_foreign_spe_contexts_(spe_ && spe_->has_foreign_contexts(recording_, history_)),
      symbols_(symbol_sources()),
      slots_(history_.binaries().all().size() + 1) {
    drop_unusable_formats(recording_);
    for (const RecordedEvent& event : recording_.events.all()) {
        if (options.times_accesses && can_time_accesses(event.attr) && event.has(PERF_SAMPLE_IP) &&
            event.has(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR) &&
            architecture_of_uname(recording_.features.architecture))
            recording_.events.add_timed_accesses(event.index);
    }
}

std::shared_ptr<const AllocationIndex> Session::read_allocations() {
    return AllocationIndex::of(recording_);
}

const std::vector<bool>& Session::weighted_events() const {
    std::call_once(has_weighted_events_, [&] {
        weighted_events_ = find_weighted_events(recording_, options_.read.jobs);
    });
    return weighted_events_;
}

SymbolSources Session::file_sources() const {
    SymbolSources sources = options_.symbols;
    const Features& features = recording_.features;
    sources.archive = recording_.archive;
    if (!recording_.archive)
        sources.kcore_directory = recording_.name + "/kcore_dir";
    sources.kernel_release = features.os_release;
    sources.architecture = features.architecture;
    sources.recorded_kallsyms = features.simpleperf_kallsyms;
    sources.kernel_landmarks = features.extras.names.kernel_landmarks;
    if (const auto& status = recording_.status) {
        sources.owner = status->st_uid;
        sources.written_here =
            is_this_host(features.hostname) ? nanoseconds_of(status->st_mtim) : 0;
    }
    return sources;
}

SymbolSources Session::symbol_sources() const {
    SymbolSources sources = file_sources();
    if (const auto& kernel = history_.binaries().kernel().spec) {
        sources.kernel_build_id = kernel->build_id;
        sources.kernel_anchor = kernel->anchor;
        sources.kernel_anchor_address = kernel->anchor_address;
    }
    return sources;
}

SymbolStore& Session::store_of(const ObjectSpec& spec) const {
    const bool is_lasting = spec.kind == ObjectSpec::Kind::kernel ||
                            (spec.kind != ObjectSpec::Kind::jit && !spec.file_id().empty());
    return options_.shared_symbols && is_lasting ? *options_.shared_symbols : symbols_;
}

const Object& Session::load(const Binary& binary) const {
    Slot& slot = slots_[binary.number];
    const std::lock_guard lock(slot.loading);
    if (slot.object == nullptr)
        slot.object = &store_of(binary.spec.value()).load(binary.spec.value());
    return *slot.object;
}

const FrameTable* Session::frame_table(const Binary& binary) const {
    Slot& slot = slots_[binary.number];
    std::call_once(slot.has_frame_table, [&] {
        if (!binary.spec)
            return;
        const std::array files = object_of(binary).files();
        slot.frame_table = FrameTable::of(files[0], [debug = files[1]] { return debug; });
    });
    return slot.frame_table.get();
}

BinaryTypes* Session::types_of(const Binary& binary) const {
    Slot& slot = slots_[binary.number];
    std::call_once(slot.has_types, [&] {
        if (binary.spec)
            slot.types = BinaryTypes::of(object_of(binary), binary.number);
    });
    return slot.types.get();
}

std::vector<SymbolProblem> Session::symbol_problems() const {
    std::vector<SymbolProblem> problems = symbols_.problems();
    if (options_.shared_symbols)
        std::ranges::move(options_.shared_symbols->problems(), std::back_inserter(problems));
    std::set<int> named_jits;
    for (const Binary& binary : history_.binaries().all()) {
        if (!binary.spec || slots_[binary.number].object == nullptr)
            continue;
        for (const ObjectSpec* spec = &*binary.spec; spec != nullptr; spec = spec->inherited)
            named_jits.insert(spec->pid);
    }
    for (const auto& [pid, problem] : history_.jitdump_problems()) {
        if (named_jits.contains(pid))
            problems.push_back(problem);
    }
    if (!options_.symbols.symfs.empty() || recording_.archive ||
        is_this_host(recording_.features.hostname))
        return problems;
    for (const Binary& binary : history_.binaries().all()) {
        if (slots_[binary.number].object != nullptr &&
            seems_replaced(binary, recording_.header.written))
            problems.push_back(
                {binary.long_name, "",
                 fmt::format(
                     "{} seems to have been replaced since {} was made, so its names may be wrong",
                     binary.long_name, recording_.name),
                 "no build id was recorded to tell; give the old file with --symfs, and next time "
                 "record with --buildid-mmap"});
    }
    return problems;
}

std::optional<uint64_t> Session::symbol_address_of_data(const Mapping& mapping,
                                                        uint64_t address) const {
    const uint64_t offset = mapping.symbol_address_of(address);
    const bool is_inside = address < mapping.end;
    if (!mapping.binary->is(ObjectSpec::Kind::file) || (is_inside && !mapping.is_writable))
        return offset;
    const auto in_zeros =
        object_of(*mapping.binary).zero_filled(mapping.symbol_address_of(mapping.end), offset);
    return is_inside ? in_zeros.value_or(offset) : in_zeros;
}

std::string Session::name_of(const Symbol& symbol) const {
    return options_.demangle ? demangle(symbol.name) : std::string(symbol.name);
}

std::optional<SourceLine> Session::shortened(std::optional<SourceLine> line) const {
    if (line && !options_.full_source_paths)
        line->path.erase(0, line->path.find_last_of('/') + 1);
    return line;
}

std::optional<std::string> Session::source_text(const Binary& binary, const std::string& full_path,
                                                const std::string& prefix) const {
    return binary.spec ? store_of(*binary.spec).source_text(*binary.spec, full_path, prefix)
                       : std::nullopt;
}

std::optional<SourceLine> Session::source_line(const Binary& binary,
                                               uint64_t symbol_address) const {
    return binary.spec ? shortened(object_of(binary).source_line(symbol_address)) : std::nullopt;
}

std::vector<SourceFrame> Session::frames_at(const Binary& binary, uint64_t symbol_address,
                                            bool with_lines) const {
    std::vector<SourceFrame> frames;
    auto line = with_lines ? source_line(binary, symbol_address) : std::nullopt;
    if (may_have_inlined_calls(binary, with_lines)) {
        for (InlinedCall& call : object_of(binary).inlined_calls(symbol_address, with_lines))
            frames.push_back(
                {call.callee, true, std::exchange(line, shortened(std::move(call.call_site)))});
    }
    frames.push_back({symbol_at(binary, symbol_address), false, std::move(line)});
    return frames;
}

std::vector<SourceFrame> Session::frames_with_full_paths(const Binary& binary,
                                                         uint64_t symbol_address) const {
    std::vector<SourceFrame> frames;
    auto line = binary.spec ? object_of(binary).source_line(symbol_address) : std::nullopt;
    if (binary.spec && object_of(binary).may_have_inlined_calls(true)) {
        for (InlinedCall& call : object_of(binary).inlined_calls(symbol_address, true))
            frames.push_back({call.callee, true, std::exchange(line, std::move(call.call_site))});
    }
    frames.push_back({symbol_at(binary, symbol_address), false, std::move(line)});
    return frames;
}

}  // namespace perfx
