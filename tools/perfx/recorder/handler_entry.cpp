// SPDX-License-Identifier: GPL-2.0
#include "recorder/handler_entry.h"

#include <algorithm>

namespace perfx {
namespace {

std::optional<SourceKind> kind_called_by(FunctionRole role) {
    switch (role) {
    case FunctionRole::calls_irqs:
    case FunctionRole::leads_to_irqs:
        return SourceKind::irq;
    case FunctionRole::calls_softirqs:
        return SourceKind::softirq;
    case FunctionRole::calls_threads:
        return SourceKind::thread;
    case FunctionRole::vector:
        return SourceKind::vector;
    default:
        return std::nullopt;
    }
}

// `frames` are all those below a caller of handlers, and there is at least one.
bool is_in_own_probe(std::span<const FunctionRole> frames, OwnProbes probes) {
    if (std::ranges::count(frames, FunctionRole::foreign_probe) > 0)
        return false;
    if (frames.back() == FunctionRole::probe_loop) {
        frames = frames.first(frames.size() - 1);
        if (frames.empty())
            return true;
    }
    return (frames.back() == FunctionRole::perf_probe && probes == OwnProbes::perf) ||
           (frames.back() == FunctionRole::bpf_probe && probes == OwnProbes::bpf);
}

}  // namespace

HandlerEntry find_handler_entry(std::span<const FunctionRole> frames, SourceKind kind,
                                OwnProbes probes, bool is_hit) {
    using enum HandlerEntry::Place;
    // A sample in a thunk counts as one in the function above it.
    const size_t thunks = !frames.empty() && frames[0] == FunctionRole::thunk ? 1 : 0;
    frames = frames.subspan(thunks);

    // The frames below the current one, without the hooks that it has called.
    std::span<const FunctionRole> below;
    for (size_t i = 0; i < frames.size(); i++) {
        const FunctionRole role = frames[i];
        if (role == FunctionRole::own)
            return {in_measuring};
        if (role == FunctionRole::hook) {
            if (below.empty() || below.back() == FunctionRole::support)
                return {in_measuring};
            continue;
        }
        if (const std::optional<SourceKind> called = kind_called_by(role)) {
            // Between its two tracepoints, a caller does little but fire them.
            const bool fires_edges = called == kind && (role == FunctionRole::calls_irqs ||
                                                        role == FunctionRole::calls_softirqs);
            if (!is_hit && (below.empty() ? fires_edges : is_in_own_probe(below, probes)))
                return {in_measuring};
            if (called == kind && kind == SourceKind::vector)
                return {in_handler, thunks + i + 1};
            if (called == kind && !below.empty() && below.back() == FunctionRole::ordinary)
                return {in_handler, thunks + below.size()};
        }
        below = frames.first(i + 1);
    }
    return {unknown};
}

}  // namespace perfx
