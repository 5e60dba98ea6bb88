// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/session.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "analysis/session/trace_formats.h"

namespace perfx {
namespace {

// Neither sign is proof, as a file can be installed again unchanged.
bool seems_replaced(const Binary& binary, time_t recorded) {
    struct stat status {};
    if (!binary.is(ObjectSpec::Kind::file) || !binary.spec->build_id.empty() ||
        stat(binary.spec->path.c_str(), &status) != 0)
        return false;
    return (recorded != 0 && status.st_mtime > recorded) ||
           (binary.inode != 0 && status.st_dev == binary.device && status.st_ino != binary.inode);
}

}  // namespace

Session::Session(const std::string& path, const SessionOptions& options)
    : options_(options),
      recording_(open_recording(path, options.read)),
      spe_(SpeTrace::open(recording_, options.itrace, options.read.jobs)),
      history_(recording_),
      symbols_(symbol_sources()),
      slots_(history_.binaries().all().size() + 1) {
    drop_unusable_formats(recording_);
}

SymbolSources Session::symbol_sources() const {
    SymbolSources sources = options_.symbols;
    const Features& features = recording_.features;
    sources.archive = recording_.archive;
    sources.kernel_release = features.os_release;
    sources.architecture = features.architecture;
    sources.recorded_kallsyms = features.simpleperf_kallsyms;
    if (const auto& kernel = history_.binaries().kernel().spec) {
        sources.kernel_build_id = kernel->build_id;
        sources.kernel_anchor = kernel->anchor;
        sources.kernel_anchor_address = kernel->anchor_address;
    }
    return sources;
}

const Object& Session::load(const Binary& binary) const {
    Slot& slot = slots_[binary.number];
    const std::lock_guard lock(slot.loading);
    if (slot.object == nullptr)
        slot.object = &symbols_.load(binary.spec.value());
    return *slot.object;
}

std::vector<SymbolProblem> Session::symbol_problems() const {
    std::vector<SymbolProblem> problems = symbols_.problems();
    for (const Binary& binary : history_.binaries().all()) {
        if (slots_[binary.number].object != nullptr && options_.symbols.symfs.empty() &&
            !recording_.archive && seems_replaced(binary, recording_.header.written))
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

std::string Session::name_of(const Symbol& symbol) const {
    return options_.demangle ? demangle(symbol.name) : std::string(symbol.name);
}

std::optional<SourceLine> Session::source_line(const Binary& binary,
                                               uint64_t symbol_address) const {
    auto line = binary.spec ? object_of(binary).source_line(symbol_address) : std::nullopt;
    if (line && !options_.full_source_paths)
        line->path.erase(0, line->path.find_last_of('/') + 1);
    return line;
}

}  // namespace perfx
