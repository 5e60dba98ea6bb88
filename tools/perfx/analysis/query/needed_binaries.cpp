// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/needed_binaries.h"

#include "analysis/query/sampled_binaries.h"

namespace perfx {

NeededBinaries find_needed_binaries(const Session& session) {
    const Recording& recording = session.recording();
    const SampledBinaries sampled = find_sampled_binaries(session, true);
    NeededBinaries needed{{}, sampled.losses};

    // perf can decode other traces than SPE and unwind stacks, and so reach any code.
    const auto& events = recording.events.all();
    const bool hides_addresses =
        (!recording.scan.traces.empty() && !session.spe()) ||
        std::ranges::any_of(events, [](const auto& e) { return e.has(PERF_SAMPLE_STACK_USER); });
    // A tracepoint's fields can be printed as the kernel's functions.
    const bool has_tracepoints = std::ranges::any_of(
        events, [](const auto& e) { return e.attr.type == PERF_TYPE_TRACEPOINT; });
    const bool has_kernel =
        std::ranges::any_of(events, [](const auto& e) { return !e.attr.exclude_kernel; });

    for (const Binary& binary : session.history().binaries().all()) {
        const bool of_kernel =
            binary.is(ObjectSpec::Kind::kernel) || binary.is(ObjectSpec::Kind::module);
        const bool possible =
            of_kernel ? has_kernel && (hides_addresses || has_tracepoints) : hides_addresses;
        if (binary.spec && (possible || sampled.samples[binary.number] > 0))
            needed.binaries.push_back(&binary);
    }
    return needed;
}

}  // namespace perfx
