// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/sampled_binaries.h"

#include "analysis/session/resolver.h"
#include "analysis/session/sample_reader.h"
#include "base/parallel.h"

namespace perfx {
namespace {

struct Finder {
    explicit Finder(const Session& session)
        : reader(session),
          resolver(session, false),
          is_sampled(session.history().binaries().all().size() + 1) {}

    void read(const Chunk& chunk, bool with_branches) {
        const auto note = [&](const Place& place) {
            is_sampled[place.binary != nullptr ? place.binary->number : 0] = true;
        };
        reader.for_each_sample(chunk, [&](const Sample& sample) {
            const unsigned mode = sample.cpu_mode();
            resolver.enter(sample);
            note(resolver.code(sample.ip, mode));
            resolver.for_each_frame(sample, SIZE_MAX, note);
            if (sample.addr != 0)
                note(resolver.anywhere(sample.addr, mode));
            for (size_t i = 0; with_branches && i < sample.branch_count(); i++) {
                note(resolver.anywhere(sample.branch(i).from, mode));
                note(resolver.anywhere(sample.branch(i).to, mode));
            }
        });
    }

    SampleReader reader;
    Resolver resolver;
    std::vector<bool> is_sampled;
};

}  // namespace

SampledBinaries find_sampled_binaries(const Session& session, bool with_branches) {
    const auto& scan = session.recording().scan;
    const unsigned jobs = session.options().read.jobs;
    std::vector<std::unique_ptr<Finder>> finders(jobs);
    parallel_for(scan.chunks.size(), jobs, [&](size_t i, unsigned worker) {
        if (!finders[worker])
            finders[worker] = std::make_unique<Finder>(session);
        finders[worker]->read(scan.chunks[i], with_branches);
    });
    std::erase(finders, nullptr);

    SampledBinaries all{std::vector<bool>(session.history().binaries().all().size() + 1),
                        scan.losses};
    for (const auto& finder : finders) {
        all.losses.add_all(finder->reader.losses());
        for (size_t number = 0; number < all.is_sampled.size(); number++)
            all.is_sampled[number] = all.is_sampled[number] || finder->is_sampled[number];
    }
    return all;
}

}  // namespace perfx
