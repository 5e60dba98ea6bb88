// SPDX-License-Identifier: GPL-2.0
#include "analysis/session.h"

#include "analysis/trace_formats.h"

namespace perfx {
namespace {

SymbolSources with_recorded(SymbolSources sources, const Features& features,
                            const History& history) {
    sources.kernel_release = features.os_release;
    sources.architecture = features.architecture;
    sources.recorded_kallsyms = features.simpleperf_kallsyms;
    if (const auto& kernel = history.binaries().kernel().spec) {
        sources.kernel_build_id = kernel->build_id;
        sources.kernel_anchor = kernel->anchor;
        sources.kernel_anchor_address = kernel->anchor_address;
    }
    return sources;
}

}  // namespace

Session::Session(const std::string& path, const SessionOptions& options)
    : options_(options),
      recording_(open_recording(path, options.read)),
      history_(recording_),
      symbols_(with_recorded(options.symbols, recording_.features, history_)),
      slots_(history_.binaries().all().size() + 1) {
    drop_unusable_formats(recording_);
}

const Object& Session::load(const Binary& binary) const {
    Slot& slot = slots_[binary.number];
    const std::lock_guard lock(slot.loading);
    if (slot.object == nullptr)
        slot.object = &symbols_.load(binary.spec.value());
    return *slot.object;
}

std::string Session::name_of(const Symbol& symbol) const {
    return options_.demangle ? demangle(symbol.name) : std::string(symbol.name);
}

std::optional<SourceLine> Session::source_line(const Binary& binary, uint64_t place) const {
    auto line = binary.spec ? object_of(binary).source_line(place) : std::nullopt;
    if (line && !options_.full_source_paths)
        line->path.erase(0, line->path.find_last_of('/') + 1);
    return line;
}

}  // namespace perfx
