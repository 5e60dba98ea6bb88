// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/build_id_list.h"

#include "analysis/query/sampled_binaries.h"

namespace perfx {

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

    const SampledBinaries sampled = find_sampled_binaries(session, false);
    list.losses = sampled.losses;
    for (const Binary& binary : binaries) {
        if (sampled.samples[binary.number] > 0 && binary.spec)
            list.entries.emplace(binary.spec->path, binary.spec->build_id);
    }
    return list;
}

}  // namespace perfx
