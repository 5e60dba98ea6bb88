// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/sampled_binaries.h"

#include "analysis/session/pass.h"
#include "analysis/session/resolver.h"

namespace perfx {
namespace {

struct BinaryWorker {
    static constexpr Feed feed = Feed::samples;

    BinaryWorker(const Session& session, bool branches)
        : resolver(session, false),
          with_branches(branches),
          is_sampled(session.history().binaries().all().size() + 1) {}

    void take(const Sample& sample) {
        const auto note = [&](const Location& location) {
            is_sampled[location.binary != nullptr ? location.binary->number : 0] = true;
        };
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
    }

    Resolver resolver;
    const bool with_branches;
    std::vector<bool> is_sampled;
};

}  // namespace

SampledBinaries find_sampled_binaries(const Session& session, bool with_branches) {
    Pass pass(session, "");
    const Workers<BinaryWorker> workers = pass.add<BinaryWorker>(
        [&] { return std::make_unique<BinaryWorker>(session, with_branches); })();
    SampledBinaries all{workers[0]->is_sampled, pass.losses()};
    for (const auto& worker : workers) {
        for (size_t number = 0; number < all.is_sampled.size(); number++)
            all.is_sampled[number] = all.is_sampled[number] || worker->is_sampled[number];
    }
    return all;
}

}  // namespace perfx
