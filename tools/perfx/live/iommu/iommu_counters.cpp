// SPDX-License-Identifier: GPL-2.0
#include "live/iommu/iommu_counters.h"

#include <algorithm>
#include <cerrno>
#include <fmt/core.h>

#include "live/events/event_parser.h"
#include "live/events/open_errors.h"
#include "live/events/perf_fd.h"
#include "live/iommu/iommu_events.h"

namespace perfx {
namespace {

using namespace std::chrono_literals;

struct Source {
    std::string_view event;
    DeviceRates::Figure figure;
};

// An interrupt that is remapped either hits or misses the cache of device table entries.
constexpr auto sources = std::to_array<Source>({
    {"mem_trans_total", DeviceRates::transactions},
    {"mem_iommu_tlb_pte_hit", DeviceRates::hits},
    {"mem_iommu_tlb_pte_mis", DeviceRates::misses},
    {"page_tbl_read_tot", DeviceRates::walks},
    {"int_dte_hit", DeviceRates::remaps},
    {"int_dte_mis", DeviceRates::remaps},
});

// Short turns see more of a bursty device, and long ones lose less to the switch.
constexpr std::chrono::nanoseconds shortest_turn = 2ms, longest_turn = 50ms;

}  // namespace

IommuCounters::IommuCounters(Pmu pmu, std::chrono::nanoseconds interval)
    : pmu_(std::move(pmu)), interval_(interval) {
    EventList list;
    EventParser parser;
    for (const Source& source : sources) {
        parser.parse(fmt::format("{}/{}/", pmu_.name, source.event), list);
        sources_.push_back(list.events.back().attr);
        sources_.back().exclude_guest = 0;
    }
    const auto told = iommu_counter_count(pmu_.name);
    counters_ = told ? *told : count_free_counters();
    // Pinned, so that the others' turns do not interrupt it.
    if (counters_ > 1)
        total_.fds.push_back(open(0, std::nullopt, -1, true));
    batch_size_ = std::max<size_t>(counters_, 2) - 1;
}

Fd IommuCounters::open(size_t source, std::optional<uint16_t> requester, int leader,
                       bool pinned) const {
    Event event;
    event.name = fmt::format("{}/{}/", pmu_.name, sources[source].event);
    Attr& attr = event.attr = sources_[source];
    if (requester)
        match_requester(pmu_, *requester, attr);
    attr.read_format = group_read_format;
    attr.disabled = leader < 0;
    attr.pinned = pinned;
    const int cpu = pmu_.cpus && !pmu_.cpus->empty() ? *pmu_.cpus->begin() : 0;
    if (Fd fd = perf_open(attr, -1, cpu, leader, 0))
        return fd;
    const int error = errno;
    throw_if_out_of_descriptors(error);
    if (error == EACCES || error == EPERM || error == ENOSYS)
        throw explain_denial(error, event, {.cpu = cpu}, Privileges::of_this_process());
    throw explain_unsupported(error, event);
}

// A pinned event that finds no counter reads as empty.
size_t IommuCounters::count_free_counters() const {
    // Beyond that, a driver that does not tell the number mixes them up.
    constexpr size_t most = 64;
    std::vector<Fd> taken;
    while (taken.size() < most) {
        Fd fd = open(0, std::nullopt, -1, true);
        perf_control(fd, PERF_EVENT_IOC_ENABLE);
        if (read_group(fd, 1).values.empty())
            break;
        taken.push_back(std::move(fd));
    }
    return taken.size();
}

void IommuCounters::watch(const std::set<uint16_t>& requesters) {
    if (requesters == requesters_)
        return;
    requesters_ = requesters;
    make_batches();
}

void IommuCounters::make_batches() {
    batches_.clear();
    current_ = 0;
    for (const uint16_t requester : requesters_) {
        for (size_t source = 0; source < sources.size(); source++) {
            if (batches_.empty() || batches_.back().fds.size() == batch_size_)
                batches_.emplace_back();
            Batch& batch = batches_.back();
            batch.fds.push_back(
                open(source, requester, batch.fds.empty() ? -1 : batch.fds[0].get(), false));
            batch.slots.push_back({requester, source});
        }
    }
}

void IommuCounters::start() {
    for (const Fd& total : total_.fds)
        perf_control(total, PERF_EVENT_IOC_ENABLE);
    if (batches_.empty())
        return;
    perf_control(batches_[current_].fds[0], PERF_EVENT_IOC_ENABLE);
    // Each gets two turns in an interval, if there is time.
    if (batches_.size() > 1)
        next_turn_ = Clock::now() + std::clamp(interval_ / (2 * std::ssize(batches_)),
                                               shortest_turn, longest_turn);
}

void IommuCounters::stop() {
    next_turn_ = Clock::time_point::max();
    if (!batches_.empty()) {
        perf_control(batches_[current_].fds[0], PERF_EVENT_IOC_DISABLE);
        current_ = (current_ + 1) % batches_.size();
    }
    for (const Fd& total : total_.fds)
        perf_control(total, PERF_EVENT_IOC_DISABLE);
}

void IommuCounters::take_turn() {
    if (Clock::now() >= next_turn_) {
        stop();
        start();
    }
}

IommuReading IommuCounters::read(double seconds) {
    bool is_starved = false;
    // Calls `take` with each member's rate, and the seconds that it ran, unless that is 0.
    const auto since_last = [&](Batch& batch, const auto& take) {
        const GroupReading now = read_group(batch.fds[0], batch.fds.size());
        if (now.values.size() != batch.fds.size())
            return;
        const double ran = static_cast<double>(now.running - batch.running) / 1e9;
        is_starved |= ran == 0 && now.enabled > batch.enabled;
        batch.values.resize(now.values.size());
        for (size_t i = 0; ran > 0 && i < now.values.size(); i++)
            take(i, static_cast<double>(now.values[i] - batch.values[i]) / ran, ran);
        batch.values = now.values;
        batch.enabled = now.enabled;
        batch.running = now.running;
    };

    IommuReading reading{.counters = counters_, .total = {}, .by_requester = {}};
    if (!total_.fds.empty())
        since_last(total_, [&](size_t, double rate, double) { reading.total = rate; });
    std::map<uint16_t, std::array<std::optional<double>, sources.size()>> found;
    for (Batch& batch : batches_) {
        since_last(batch, [&](size_t i, double rate, double ran) {
            const Slot slot = batch.slots[i];
            found[slot.requester][slot.source] = rate;
            reading.by_requester[slot.requester].share += ran / seconds / sources.size();
        });
    }
    for (const uint16_t requester : requesters_) {
        auto& rates = reading.by_requester[requester].rates;
        rates.fill(0.0);
        for (size_t source = 0; source < sources.size(); source++) {
            auto& sum = rates[sources[source].figure];
            const auto& part = found[requester][source];
            sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
        }
    }

    // Somebody else holds some of the counters for good.
    if (is_starved && batch_size_ > 1) {
        batch_size_ = std::clamp<size_t>(count_free_counters(), 2, batch_size_) - 1;
        make_batches();
    }
    return reading;
}

}  // namespace perfx
