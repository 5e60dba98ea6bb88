// SPDX-License-Identifier: GPL-2.0
#include "analysis/build_id_list.h"

#include "analysis/resolver.h"
#include "analysis/sample_reader.h"
#include "base/parallel.h"

namespace perfx {
namespace {

struct HitFinder {
    explicit HitFinder(const Session& session)
        : reader(session),
          resolver(session, false),
          is_hit(session.history().binaries().all().size() + 1) {}

    void read(const Chunk& chunk) {
        const auto note = [&](const Place& place) {
            is_hit[place.binary != nullptr ? place.binary->number : 0] = true;
        };
        reader.for_each_sample(chunk, [&](const Sample& sample) {
            resolver.enter(sample);
            note(resolver.code(sample.ip, sample.cpu_mode()));
            resolver.for_each_frame(sample, SIZE_MAX, note);
            if (sample.addr != 0)
                note(resolver.anywhere(sample.addr, sample.cpu_mode()));
        });
    }

    SampleReader reader;
    Resolver resolver;
    std::vector<bool> is_hit;
};

}  // namespace

BuildIdList list_build_ids(const Session& session, bool only_sampled) {
    const Recording& recording = session.recording();
    const std::deque<Binary>& binaries = session.history().binaries().all();
    BuildIdList list = {{}, recording.scan.losses};
    if (!only_sampled) {
        std::set<BuildId> listed;
        for (const BuildIdRecord& entry : recording.features.build_ids) {
            if (!entry.id.empty())
                list.entries.emplace(entry.path, *listed.insert(entry.id).first);
        }
        for (const Binary& binary : binaries) {
            if (binary.spec && !binary.spec->build_id.empty() &&
                !listed.contains(binary.spec->build_id))
                list.entries.emplace(binary.spec->path, binary.spec->build_id);
        }
        return list;
    }

    std::vector<std::unique_ptr<HitFinder>> finders(session.options().read.jobs);
    parallel_for(recording.scan.chunks.size(), session.options().read.jobs,
                 [&](size_t i, unsigned worker) {
                     if (!finders[worker])
                         finders[worker] = std::make_unique<HitFinder>(session);
                     finders[worker]->read(recording.scan.chunks[i]);
                 });
    std::erase(finders, nullptr);
    for (const auto& finder : finders) {
        list.losses.add_all(finder->reader.losses());
        for (const Binary& binary : binaries) {
            if (finder->is_hit[binary.number] && binary.spec)
                list.entries.emplace(binary.spec->path, binary.spec->build_id);
        }
    }
    return list;
}

}  // namespace perfx
