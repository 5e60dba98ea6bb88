// SPDX-License-Identifier: GPL-2.0
#include "analysis/needed_binaries.h"

#include "analysis/resolver.h"
#include "analysis/sample_reader.h"
#include "base/parallel.h"

namespace perfx {
namespace {

struct NeedFinder {
    explicit NeedFinder(const Session& session)
        : reader(session),
          resolver(session, false),
          is_needed(session.history().binaries().all().size() + 1) {}

    void read(const Chunk& chunk) {
        const auto note = [&](const Place& place) {
            is_needed[place.binary != nullptr ? place.binary->number : 0] = true;
        };
        reader.for_each_sample(chunk, [&](const Sample& sample) {
            const unsigned mode = sample.cpu_mode();
            resolver.enter(sample);
            note(resolver.code(sample.ip, mode));
            resolver.for_each_frame(sample, SIZE_MAX, note);
            if (sample.addr != 0)
                note(resolver.anywhere(sample.addr, mode));
            for (size_t i = 0; i < sample.branch_count(); i++) {
                note(resolver.anywhere(sample.branch(i).from, mode));
                note(resolver.anywhere(sample.branch(i).to, mode));
            }
        });
    }

    SampleReader reader;
    Resolver resolver;
    std::vector<bool> is_needed;
};

}  // namespace

NeededBinaries find_needed_binaries(const Session& session) {
    const Recording& recording = session.recording();
    const unsigned jobs = session.options().read.jobs;
    std::vector<std::unique_ptr<NeedFinder>> finders(jobs);
    parallel_for(recording.scan.chunks.size(), jobs, [&](size_t i, unsigned worker) {
        if (!finders[worker])
            finders[worker] = std::make_unique<NeedFinder>(session);
        finders[worker]->read(recording.scan.chunks[i]);
    });
    std::erase(finders, nullptr);

    NeededBinaries needed{{}, recording.scan.losses};
    for (const auto& finder : finders)
        needed.losses.add_all(finder->reader.losses());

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
        const auto found = [&](const auto& finder) { return finder->is_needed[binary.number]; };
        if (binary.spec && (possible || std::ranges::any_of(finders, found)))
            needed.binaries.push_back(&binary);
    }
    return needed;
}

}  // namespace perfx
