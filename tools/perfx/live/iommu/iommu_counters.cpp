// SPDX-License-Identifier: GPL-2.0
#include "live/iommu/iommu_counters.h"

#include <algorithm>

#include "live/iommu/mask_trial.h"

namespace perfx {
namespace {

using namespace std::chrono_literals;

struct Source {
    std::string_view event;
    DeviceRates::Figure figure;
    bool is_huge = false;

    bool is_lookup() const { return figure == DeviceRates::hits || figure == DeviceRates::misses; }
};

// A huge mapping ends at a page directory entry. An interrupt that is remapped either hits or
// misses the cache of device table entries.
constexpr auto sources = std::to_array<Source>({
    {"mem_trans_total", DeviceRates::transactions},
    {"mem_iommu_tlb_pte_hit", DeviceRates::hits},
    {"mem_iommu_tlb_pte_mis", DeviceRates::misses},
    {"mem_iommu_tlb_pde_hit", DeviceRates::hits, true},
    {"mem_iommu_tlb_pde_mis", DeviceRates::misses, true},
    {"page_tbl_read_tot", DeviceRates::walks},
    {"int_dte_hit", DeviceRates::remaps},
    {"int_dte_mis", DeviceRates::remaps},
});
// An invalidation of the IOTLB names a domain and no device, so it is counted without a filter.
constexpr size_t transactions_source = 0, invalidations_source = sources.size();

std::vector<std::string_view> event_names() {
    std::vector<std::string_view> names(sources.size());
    std::ranges::transform(sources, names.begin(), &Source::event);
    names.emplace_back("cmd_processed_inv");
    return names;
}

// Short turns see more of a bursty device, and long ones lose less to the switch.
constexpr std::chrono::nanoseconds shortest_turn = 2ms, longest_turn = 50ms;

double rate_in(const GroupReading& counted, size_t member) {
    return static_cast<double>(counted.values[member]) * 1e9 / static_cast<double>(counted.running);
}

}  // namespace

std::optional<double> DeviceRates::of_lookups(Figure figure) const {
    const auto &part = rates[figure], &hit = rates[hits], &missed = rates[misses];
    if (!part || !hit || !missed || *hit + *missed == 0)
        return std::nullopt;
    return *part / (*hit + *missed);
}

IommuCounters::IommuCounters(const Pmu& pmu, std::chrono::nanoseconds interval)
    : IommuCounters(pmu, interval, try_mask({pmu}, trial_timeout)) {}

IommuCounters::IommuCounters(Pmu pmu, std::chrono::nanoseconds interval,
                             std::optional<MaskMeaning> mask)
    : pmu_(std::move(pmu)),
      interval_(interval),
      events_(iommu_events(pmu_, event_names())),
      told_counters_(iommu_counter_count(pmu_.name)),
      mask_(mask.value_or(MaskMeaning::compares)),
      is_mask_known_(mask.has_value()) {
    counters_ = free_ = told_counters_ ? *told_counters_ : count_free_counters();
    make_batches();
}

IommuCounters::Batch IommuCounters::open(std::vector<Slot> slots, bool pinned) const {
    Batch batch;
    for (const Slot& slot : slots) {
        Event event = events_[slot.source];
        if (slot.requester)
            match_requester(pmu_, *slot.requester, mask_, event.attr);
        event.attr.pinned = pinned && batch.fds.empty();
        batch.fds.push_back(
            open_iommu_event(pmu_, std::move(event), batch.fds.empty() ? -1 : batch.fds[0].get()));
    }
    batch.slots = std::move(slots);
    return batch;
}

// A pinned event displaces all but other pinned ones, and reads as empty if it finds no counter.
size_t IommuCounters::count_free_counters() const {
    // Beyond 64, a driver that does not tell the number mixes them up.
    const size_t most = told_counters_.value_or(64);
    std::vector<Batch> taken;
    while (taken.size() < most) {
        Batch one = open({{std::nullopt, transactions_source}}, true);
        perf_control(one.fds[0], PERF_EVENT_IOC_ENABLE);
        if (read_group(one.fds[0], 1).values.empty())
            break;
        taken.push_back(std::move(one));
    }
    return taken.size();
}

// Returns whether their number has changed.
bool IommuCounters::look_for_free_counters() {
    const size_t before = std::exchange(free_, count_free_counters());
    counters_ = std::max(counters_, free_);
    return free_ != before;
}

void IommuCounters::watch(const std::set<uint16_t>& requesters, bool come_first) {
    if (requesters == requesters_ && come_first == requesters_come_first_)
        return;
    requesters_ = requesters;
    requesters_come_first_ = come_first;
    if (!requesters_.empty())
        look_for_free_counters();
    make_batches();
}

void IommuCounters::make_batches() {
    // Each piece stays in one batch. A device's hits and misses are one, so that their ratio is
    // of the same moments.
    std::vector<std::vector<Slot>> pieces;
    std::vector<Slot> singles;
    size_t wanted = 0;
    for (const uint16_t requester :
         mask_ == MaskMeaning::no_effect ? std::set<uint16_t>() : requesters_) {
        pieces.emplace_back();
        for (size_t source = 0; source < sources.size(); source++, wanted++)
            (sources[source].is_lookup() ? pieces.back() : singles).push_back({requester, source});
    }
    const bool must_fit = requesters_come_first_ && is_mask_known_ && wanted > 0 && wanted <= free_;
    const size_t spare = must_fit ? free_ - wanted : free_;
    std::vector<Slot> pinned;
    if (spare > (must_fit ? 0 : 1))
        pinned.push_back({std::nullopt, transactions_source});
    if (!is_mask_known_ && wanted > 0 && spare > 2)
        pinned.push_back({unused_requester(), transactions_source});
    if (!must_fit || spare > 1)
        singles.push_back({std::nullopt, invalidations_source});

    const size_t room = std::max<size_t>(free_ - pinned.size(), 1);
    std::vector<std::vector<Slot>> packed;
    for (const std::vector<Slot>& piece : pieces) {
        if (piece.size() > room)
            singles.insert(singles.end(), piece.begin(), piece.end());
        else if (packed.empty() || packed.back().size() + piece.size() > room)
            packed.push_back(piece);
        else
            packed.back().insert(packed.back().end(), piece.begin(), piece.end());
    }
    for (size_t at = 0; const Slot& single : singles) {
        while (at < packed.size() && packed[at].size() == room)
            at++;
        (at < packed.size() ? packed[at] : packed.emplace_back()).push_back(single);
    }

    batches_.clear();
    current_ = 0;
    pinned_ = open(std::move(pinned), true);
    for (std::vector<Slot>& slots : packed)
        batches_.push_back(open(std::move(slots), false));
}

void IommuCounters::start() {
    if (!pinned_.fds.empty())
        perf_control(pinned_.fds[0], PERF_EVENT_IOC_ENABLE);
    perf_control(batches_[current_].fds[0], PERF_EVENT_IOC_ENABLE);
    // Each gets two turns in an interval, if there is time.
    if (batches_.size() > 1)
        next_turn_ = Clock::now() + std::clamp(interval_ / (2 * std::ssize(batches_)),
                                               shortest_turn, longest_turn);
}

void IommuCounters::stop() {
    next_turn_ = Clock::time_point::max();
    perf_control(batches_[current_].fds[0], PERF_EVENT_IOC_DISABLE);
    current_ = (current_ + 1) % batches_.size();
    if (!pinned_.fds.empty())
        perf_control(pinned_.fds[0], PERF_EVENT_IOC_DISABLE);
}

void IommuCounters::take_turn() {
    if (Clock::now() >= next_turn_) {
        stop();
        start();
    }
}

GroupReading IommuCounters::Batch::read() {
    GroupReading now = fds.empty() ? GroupReading() : read_group(fds[0], fds.size());
    if (now.values.size() != fds.size())
        return {};
    const GroupReading before = std::exchange(last, now);
    now.enabled -= before.enabled;
    now.running -= before.running;
    for (size_t i = 0; i < before.values.size(); i++)
        now.values[i] -= before.values[i];
    if (now.running == 0)
        now.values.clear();
    return now;
}

void IommuCounters::read_pinned(IommuReading& reading) {
    const GroupReading counted = pinned_.read();
    if (!counted.values.empty())
        reading.total = rate_in(counted, 0);
    if (counted.values.size() < 2)
        return;
    // The two start a moment apart, so the total alone may catch a few transactions.
    constexpr uint64_t enough = 16;
    reading.had_wrong_mask = counted.values[1] > 0;
    if (reading.had_wrong_mask)
        mask_ = mask_ == MaskMeaning::compares ? MaskMeaning::ignores : MaskMeaning::no_effect;
    is_mask_known_ =
        reading.had_wrong_mask ? mask_ == MaskMeaning::no_effect : counted.values[0] >= enough;
}

void IommuCounters::read_batches(double seconds, IommuReading& reading) {
    std::map<uint16_t, std::array<std::optional<double>, sources.size()>> found;
    uint64_t enabled = 0, running = 0;
    for (Batch& batch : batches_) {
        const GroupReading counted = batch.read();
        enabled += counted.enabled;
        running += counted.running;
        for (size_t i = 0; i < counted.values.size(); i++) {
            const Slot& slot = batch.slots[i];
            if (!slot.requester) {
                reading.invalidations = rate_in(counted, i);
            } else if (!reading.had_wrong_mask) {
                found[*slot.requester][slot.source] = rate_in(counted, i);
                reading.by_requester[*slot.requester].share +=
                    static_cast<double>(counted.running) / 1e9 / seconds / sources.size();
            }
        }
    }
    // By themselves, the batches run for all the time that they are enabled.
    reading.is_shared = running < enabled - enabled / 10;

    for (const uint16_t requester : requesters_) {
        auto& [rates, share] = reading.by_requester[requester];
        // The counters stop a moment after the interval's end was taken.
        share = std::min(share, 1.0);
        rates.fill(0.0);
        for (size_t source = 0; source < sources.size(); source++) {
            const auto add_to = [&part = found[requester][source]](std::optional<double>& sum) {
                sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
            };
            add_to(rates[sources[source].figure]);
            if (sources[source].is_huge)
                add_to(rates[DeviceRates::huge]);
        }
    }
}

IommuReading IommuCounters::read(double seconds) {
    IommuReading reading;
    const bool was_mask_known = is_mask_known_;
    read_pinned(reading);
    read_batches(seconds, reading);
    // Others come and go, and the batches follow what they leave.
    const bool has_moved = (reading.is_shared || free_ < counters_) && look_for_free_counters();
    if (has_moved || reading.had_wrong_mask || is_mask_known_ != was_mask_known)
        make_batches();
    reading.counters = counters_;
    reading.held = counters_ - free_;
    if (is_mask_known_)
        reading.mask = mask_;
    return reading;
}

}  // namespace perfx
