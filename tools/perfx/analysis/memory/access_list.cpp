// SPDX-License-Identifier: GPL-2.0
#include "analysis/memory/access_list.h"

#include "analysis/session/held_sample.h"
#include "analysis/session/pass.h"

namespace perfx {
namespace {

class AccessWorker {
public:
    AccessWorker(const Session& session, const Selection& selection, AccessPrinter printer)
        : resolver_(session, true), filter_(selection, session), printer_(std::move(printer)) {}

    uint64_t unresolved() const { return unresolved_; }
    uint64_t non_accesses() const { return filter_.non_accesses(); }

    void print(const Sample& sample, LineBuffer& out) {
        if (!filter_.is_in_scope(sample, resolver_) ||
            !filter_.picks_thread(resolver_.enter(sample)))
            return;
        const Location code = resolver_.code(sample.ip, sample.cpu_mode());
        if (!filter_.picks_code(code))
            return;
        if (!is_resolved(sample.phys_addr) && sample.event->has(PERF_SAMPLE_PHYS_ADDR))
            unresolved_++;
        printer_(sample, code, out);
    }

private:
    Resolver resolver_;
    Filter filter_;
    const AccessPrinter printer_;
    uint64_t unresolved_ = 0;
};

}  // namespace

UnlistedSamples list_accesses(const Session& session, const Selection& selection,
                              bool with_physical, std::string_view heading,
                              const AccessPrinter& printer, const Sink& sink) {
    Pass pass(session, "");
    using Lister = SampleLister<AccessWorker>;
    const auto workers = pass.write_in_time_order<Lister>(
        [&] { return std::make_unique<Lister>(session, selection, printer); }, heading, sink);
    UnlistedSamples unlisted = {pass.losses()};
    for (const auto& worker : workers) {
        unlisted.losses.add(Loss::unresolved_physical_addresses,
                            with_physical ? worker->printer.unresolved() : 0);
        unlisted.non_accesses += worker->printer.non_accesses();
    }
    return unlisted;
}

}  // namespace perfx
