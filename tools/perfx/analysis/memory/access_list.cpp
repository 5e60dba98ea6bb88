// SPDX-License-Identifier: GPL-2.0
#include "analysis/memory/access_list.h"

#include "analysis/session/pass.h"

namespace perfx {
namespace {

class AccessWorker {
public:
    AccessWorker(const Session& session, const Selection& selection, AccessPrinter printer,
                 uint64_t& unresolved, uint64_t& non_accesses)
        : resolver_(session, true),
          filter_(selection, session),
          printer_(std::move(printer)),
          all_unresolved_(unresolved),
          all_non_accesses_(non_accesses) {}
    AccessWorker(const AccessWorker&) = delete;
    AccessWorker& operator=(const AccessWorker&) = delete;
    // The pass destroys its workers on one thread.
    ~AccessWorker() {
        all_unresolved_ += unresolved_;
        all_non_accesses_ += filter_.non_accesses();
    }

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
    uint64_t& all_unresolved_;
    uint64_t& all_non_accesses_;
};

}  // namespace

UnlistedSamples list_accesses(const Session& session, const Selection& selection,
                              bool with_physical, std::string_view heading,
                              const AccessPrinter& printer, const Sink& sink) {
    Pass pass(session, "");
    uint64_t unresolved = 0, non_accesses = 0;
    pass.print_in_time_order<AccessWorker>(
        [&] {
            return std::make_unique<AccessWorker>(session, selection, printer, unresolved,
                                                  non_accesses);
        },
        heading, sink);
    Losses losses = pass.losses();
    losses.add(Loss::unresolved_physical_addresses, with_physical ? unresolved : 0);
    return {losses, non_accesses};
}

}  // namespace perfx
