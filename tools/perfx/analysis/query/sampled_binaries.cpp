// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/sampled_binaries.h"

#include <unordered_set>

#include "analysis/allocations/allocation_index.h"
#include "analysis/query/allocation_cells.h"
#include "analysis/session/pass.h"
#include "analysis/session/resolver.h"

namespace perfx {
namespace {

struct BinaryWorker {
    static constexpr Feed feed = Feed::samples;

    BinaryWorker(const Session& session, bool branches, const std::vector<bool>& wanted,
                 bool runtime)
        : resolver(session, false),
          with_branches(branches),
          with_runtime_addresses(runtime),
          wants_addresses(wanted),
          samples(wanted.size()),
          last_sample(wanted.size()) {}

    void take(const Sample& sample) {
        taken++;
        const auto note = [&](const Location& location) {
            const uint32_t number = location.binary != nullptr ? location.binary->number : 0;
            samples[number] += std::exchange(last_sample[number], taken) != taken ? 1 : 0;
            if (wants_addresses[number])
                addresses[number].insert(location.symbol_address);
            if (with_runtime_addresses)
                runtime_addresses.insert(location.address);
        };
        const unsigned mode = sample.cpu_mode();
        resolver.enter(sample);
        if (std::exchange(last_pid, sample.pid) != sample.pid)
            processes.insert(sample.pid);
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
    const bool with_runtime_addresses;
    const std::vector<bool>& wants_addresses;
    uint64_t taken = 0;
    std::vector<uint64_t> samples, last_sample;
    std::unordered_map<uint32_t, std::unordered_set<uint64_t>> addresses;
    std::unordered_set<uint64_t> runtime_addresses;
    int last_pid = -1;
    std::unordered_set<int> processes;
};

// Each of them stands for at least one sample.
void add_allocating_stacks(const Session& session, const std::vector<bool>& wants_addresses,
                           SampledBinaries& all) {
    for (const AllocatingStack& stack : session.allocations()->stacks()) {
        for (const Location& frame : locations_of_allocating_stack(session, stack.number)) {
            if (frame.binary == nullptr)
                continue;
            all.samples[frame.binary->number]++;
            if (wants_addresses[frame.binary->number])
                all.addresses[frame.binary->number].insert(frame.symbol_address - 1);
        }
    }
}

}  // namespace

SampledBinaries find_sampled_binaries(const Session& session, bool with_branches,
                                      const std::function<bool(const Binary&)>& wants_addresses,
                                      bool with_runtime_addresses) {
    std::vector<bool> wanted = {false};
    for (const Binary& binary : session.history().binaries().all())
        wanted.push_back(wants_addresses && wants_addresses(binary));
    Pass pass(session, "");
    const Workers<BinaryWorker> workers = pass.add<BinaryWorker>([&] {
        return std::make_unique<BinaryWorker>(session, with_branches, wanted,
                                              with_runtime_addresses);
    })();
    SampledBinaries all{std::vector<uint64_t>(wanted.size()), {}, {}, pass.losses()};
    for (const auto& worker : workers) {
        for (size_t number = 0; number < wanted.size(); number++)
            all.samples[number] += worker->samples[number];
        for (const auto& [number, addresses] : worker->addresses)
            all.addresses[number].insert(addresses.begin(), addresses.end());
        all.processes.insert(worker->processes.begin(), worker->processes.end());
        all.runtime_addresses.insert(all.runtime_addresses.end(), worker->runtime_addresses.begin(),
                                     worker->runtime_addresses.end());
    }
    if (session.allocations() != nullptr)
        add_allocating_stacks(session, wanted, all);
    std::ranges::sort(all.runtime_addresses);
    return all;
}

}  // namespace perfx
