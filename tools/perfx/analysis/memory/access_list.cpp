// SPDX-License-Identifier: GPL-2.0
#include "analysis/memory/access_list.h"

#include "analysis/session/pass.h"

namespace perfx {
namespace {

class AccessWorker {
public:
    AccessWorker(const Session& session, const Selection& selection)
        : resolver_(session, true), filter_(selection, session) {}

    std::optional<Access> item_of(const Sample& sample) {
        if (!filter_.is_in_scope(sample.cpu, sample.time) ||
            !filter_.picks_thread(resolver_.enter(sample)))
            return std::nullopt;
        const Location code = resolver_.code(sample.ip, sample.cpu_mode());
        if (!filter_.picks_code(code))
            return std::nullopt;
        return Access{sample.event,          sample.pid,    sample.tid,     sample.ip,
                      code.binary,           code.symbol,   sample.addr,    sample.phys_addr,
                      sample.data_page_size, sample.weight, sample.data_src};
    }

private:
    Resolver resolver_;
    Filter filter_;
};

}  // namespace

Losses list_accesses(const Session& session, const Selection& selection, bool with_physical,
                     const std::function<void(const Access&)>& visit) {
    Pass pass(session, "");
    uint64_t unresolved = 0;
    pass.for_each_in_time_order<Access, AccessWorker>(
        [&] { return std::make_unique<AccessWorker>(session, selection); },
        [&](const Access& access) {
            if (with_physical && !is_resolved(access.physical_address) &&
                access.event->has(PERF_SAMPLE_PHYS_ADDR))
                unresolved++;
            visit(access);
        });
    Losses losses = pass.losses();
    losses.add(Loss::unresolved_physical_addresses, unresolved);
    return losses;
}

}  // namespace perfx
