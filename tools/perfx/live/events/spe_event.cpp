// SPDX-License-Identifier: GPL-2.0
#include "live/events/spe_event.h"

#include <algorithm>
#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "live/events/pmu.h"

namespace perfx {
namespace {

// The interval register has only bits 8 to 31.
constexpr uint64_t interval_step = 256, longest_interval = 0xffffff00;
// No core's minimum is higher.
constexpr uint64_t safe_interval = 4096;

// The driver would change it in the same way, but in silence, and the attr would be wrong.
uint64_t possible_interval(const Pmu& pmu, std::optional<uint64_t> wanted,
                           std::vector<std::string>& notes) {
    const uint64_t least = parse_unsigned(read_text(pmu.path + "/caps/min_interval").value_or(""))
                               .value_or(safe_interval);
    if (!wanted)
        return least;
    const uint64_t interval =
        std::max(least, std::min(*wanted - *wanted % interval_step, longest_interval));
    if (interval != *wanted)
        notes.push_back(
            fmt::format("{} samples every {} operations, not {}: its intervals are the multiples "
                        "of {} from {} to {}",
                        pmu.name, interval, *wanted, interval_step, least, longest_interval));
    return interval;
}

// Turns the term on if it is `wanted` and the user left it alone. Returns whether it is on.
bool settle_term(const Pmu& pmu, std::string_view term, bool wanted, Event& event) {
    const auto format = pmu.format(term);
    if (!format)
        return false;
    if (wanted && (event.chosen_config & format->mask) == 0)
        format->store(1, event.attr);
    return (event.attr.*format->word & format->mask) != 0;
}

void check_spe(const Event& event, const EventGroup& group, const SamplingOptions& options) {
    if (group.members.size() > 1 || event.reads_group)
        throw UsageError(fmt::format("{} has no count, so it cannot be in a group", event.name),
                         "give it without braces and the S modifier");
    if (options.clock)
        throw UsageError(
            fmt::format("{} has the hardware's time, which fits only perf's own clock", event.name),
            "drop --clockid");
}

}  // namespace

std::vector<std::string> configure_spe(Event& event, std::optional<uint64_t> period) {
    const Pmus pmus;
    const Pmu* pmu = pmus.with_type(event.attr.type);
    if (pmu == nullptr)
        throw Error(fmt::format("the PMU of {} has gone", event.name), "load its driver again");

    std::vector<std::string> notes;
    Attr& attr = event.attr;
    attr.freq = 0;
    attr.sample_period = possible_interval(*pmu, period, notes);
    if (!settle_term(*pmu, "ts_enable", true, event))
        notes.emplace_back(
            "without ts_enable, Arm SPE records have no time, by which to find their thread and "
            "mapping");

    // The driver ignores these fields. They tell a reader what the records hold.
    constexpr uint64_t lacking = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_DATA_PAGE_SIZE |
                                 PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_PHYS_ADDR;
    const uint64_t asked = attr.sample_type;
    attr.sample_type = (asked & ~lacking) | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    if (settle_term(*pmu, "pa_enable", (asked & PERF_SAMPLE_PHYS_ADDR) != 0, event))
        attr.sample_type |= PERF_SAMPLE_PHYS_ADDR;
    else if ((asked & PERF_SAMPLE_PHYS_ADDR) != 0)
        notes.push_back(fmt::format("without pa_enable, {} has no physical addresses", event.name));
    if ((asked & PERF_SAMPLE_CALLCHAIN) != 0 || event.settings.contains("call-graph"))
        notes.emplace_back("Arm SPE records have no call chains");
    if ((asked & (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)) != 0)
        notes.emplace_back("Arm SPE records have no page sizes");
    return notes;
}

void check_traces(const EventList& list, const SamplingOptions& options) {
    const bool only_spe = std::ranges::all_of(list.events, &Event::spe);
    std::set<uint32_t> taken;
    for (const EventGroup& group : list.groups) {
        for (const size_t member : group.members) {
            const Event& event = list.events[member];
            if (!event.aux)
                continue;
            if (!event.spe)
                throw Error(fmt::format("{} writes a hardware trace, which perfx cannot record",
                                        event.name),
                            "run Linux's own `perf record`");
            check_spe(event, group, options);
            if (event.settings.contains("freq") || (options.frequency && only_spe))
                throw UsageError(
                    fmt::format("{} cannot sample at a frequency", event.name),
                    "give the number of operations between its samples, as in -c 65536");
            if (!taken.insert(event.attr.type).second)
                throw UsageError(
                    fmt::format("{} is a second event on an SPE PMU, which takes one", event.name),
                    "join the filters, as in arm_spe/load_filter=1,store_filter=1/");
        }
    }
}

}  // namespace perfx
