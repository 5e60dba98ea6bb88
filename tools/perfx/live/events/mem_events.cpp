// SPDX-License-Identifier: GPL-2.0
#include "live/events/mem_events.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

// One way to sample. In `text`, {0} is the PMU, {1} the latency term and {2} the physical one.
struct MemEvent {
    // perf's, for `mem record -e`.
    std::string_view name;
    bool loads = false;
    bool stores = false;
    std::string_view text = {};
    // An event that the PMU must have in sysfs.
    std::string_view needs = {};
};

// The term that drops the faster accesses.
struct LatencyFilter {
    std::string_view term = {};
    std::optional<unsigned> preset = {};
    // The hardware's limits, where they are narrower than the term. 0 always turns it off.
    unsigned step = 1;
    unsigned most = UINT32_MAX;
};

struct MemHardware {
    std::string_view name;
    bool (*describes)(const Pmu&);
    LatencyFilter latency;
    std::string_view physical_term;
    // Of those that suit a request, the first that the PMU has is taken.
    std::array<MemEvent, 3> events;
};

bool is_power(const Pmu& pmu) {
    return pmu.core && pmu.format("pmcxsel");
}

constexpr auto mem_hardware = std::to_array<MemHardware>({
    {"Intel PEBS",
     [](const Pmu& pmu) { return pmu.core && !is_power(pmu); },
     {.term = "ldlat", .preset = 30},
     "",
     {{{"ldlat-loads", true, false, "{{{0}/mem-loads-aux/,{0}/mem-loads{1}/}}:P", "mem-loads-aux"},
       {"ldlat-loads", true, false, "{0}/mem-loads{1}/P", "mem-loads"},
       {"ldlat-stores", false, true, "{0}/mem-stores/P", "mem-stores"}}}},
    {"AMD IBS",
     [](const Pmu& pmu) { return pmu.name == "ibs_op"; },
     {.term = "ldlat", .step = 128, .most = 2048},
     "",
     {{{"mem-ldst", true, true, "{0}/{1}/"}}}},
    {"POWER marked events",
     is_power,
     {},
     "",
     {{{"ldlat-loads", true, false, "{0}/mem-loads/", "mem-loads"},
       {"ldlat-stores", false, true, "{0}/mem-stores/", "mem-stores"}}}},
    {"Arm SPE",
     [](const Pmu& pmu) { return pmu.is_spe(); },
     {.term = "min_latency", .preset = 30},
     ",pa_enable=1",
     {{{"spe-ldst", true, true, "{0}/ts_enable=1{2},load_filter=1,store_filter=1{1}/"},
       {"spe-load", true, false, "{0}/ts_enable=1{2},load_filter=1,store_filter=0{1}/"},
       {"spe-store", false, true, "{0}/ts_enable=1{2},load_filter=0,store_filter=1/"}}}},
});

const MemEvent* find_event(const MemHardware& hardware, const Pmu& pmu, bool loads, bool stores) {
    for (const MemEvent& event : hardware.events) {
        if (!event.name.empty() && event.loads == loads && event.stores == stores &&
            (event.needs.empty() || pmu.alias(event.needs)))
            return &event;
    }
    return nullptr;
}

// One event for all that is asked, or else one for each part that the PMU can sample.
std::vector<const MemEvent*> find_events(const MemHardware& hardware, const Pmu& pmu,
                                         const MemRequest& request) {
    std::vector<const MemEvent*> events{find_event(hardware, pmu, request.loads, request.stores)};
    if (!events[0] && request.loads && request.stores)
        events = {find_event(hardware, pmu, true, false), find_event(hardware, pmu, false, true)};
    std::erase(events, nullptr);
    return events;
}

struct Sampler {
    const MemHardware* hardware = nullptr;
    std::vector<const Pmu*> pmus;
};

std::optional<Sampler> find_sampler(const Pmus& pmus) {
    for (const MemHardware& hardware : mem_hardware) {
        Sampler sampler{&hardware, {}};
        for (const Pmu& pmu : pmus.all()) {
            if (hardware.describes(pmu) && !find_events(hardware, pmu, {}).empty())
                sampler.pmus.push_back(&pmu);
        }
        // The big cores go first, as in perf.
        std::ranges::stable_sort(sampler.pmus, {},
                                 [](const Pmu* pmu) { return pmu->name != "cpu_core"; });
        if (!sampler.pmus.empty())
            return sampler;
    }
    return std::nullopt;
}

// With a comma before it. Empty if there is to be no filter.
std::string latency_term(const MemHardware& hardware, const Pmu& pmu,
                         std::optional<unsigned> wanted) {
    const LatencyFilter& filter = hardware.latency;
    const auto format = filter.term.empty() ? std::nullopt : pmu.format(filter.term);
    if (!format && wanted.value_or(0) != 0) {
        throw Error(fmt::format("this machine's {} cannot filter by latency", hardware.name),
                    "leave out --ldlat; `perfx report -s weight` shows each latency");
    }
    const std::optional<unsigned> cycles = wanted ? wanted : filter.preset;
    if (!format || !cycles)
        return {};

    const uint64_t most = std::min<uint64_t>(format->max_value(), filter.most);
    if (*cycles > most || *cycles % filter.step != 0) {
        throw UsageError(
            fmt::format("{} cannot filter at a latency of {} cycles", hardware.name, *cycles),
            fmt::format(
                "give --ldlat {} up to {}",
                filter.step == 1 ? "a number" : fmt::format("a multiple of {}", filter.step),
                most));
    }
    return fmt::format(",{}={}", filter.term, *cycles);
}

std::string event_text(const MemHardware& hardware, const MemEvent& event, const Pmu& pmu,
                       const MemRequest& request) {
    std::string text =
        fmt::format(fmt::runtime(event.text), pmu.name,
                    event.loads ? latency_term(hardware, pmu, request.least_latency) : "",
                    request.physical_addresses ? hardware.physical_term : "");
    if (const size_t first_term = text.find('/') + 1; text[first_term] == ',')
        text.erase(first_term, 1);
    return text;
}

std::string sysfs_text(std::string_view relative) {
    return read_text(sysfs_path(relative)).value_or("");
}

}  // namespace

std::string why_no_spe() {
    const auto devices = list_directory(sysfs_path("bus/platform/devices"));
    // ACPI names it "arm,spe-v1", and device trees "spe-pmu" or "pmu-spe".
    const bool described = std::ranges::any_of(devices, [](const std::string& name) {
        const auto words = split(name, ",.-_");
        return std::count(words.begin(), words.end(), "spe") > 0;
    });
    if (!described) {
        return "there is no arm_spe PMU: the CPU lacks SPE, or its firmware or a hypervisor "
               "hides it";
    }
    if (sysfs_text("devices/system/cpu/vulnerabilities/meltdown").ends_with("PTI"))
        return "the SPE driver does not start while KPTI is on (boot with kpti=off)";
    if (list_directory(sysfs_path("bus/platform/drivers/arm_spe_pmu")).empty())
        return "the SPE driver is not loaded (run `modprobe arm_spe_pmu`)";
    return "the SPE driver did not start: KPTI may be on (boot with kpti=off), or the firmware "
           "keeps SPE for itself (see dmesg)";
}

std::optional<MemEvents> choose_mem_events(const Pmus& pmus, const MemRequest& request) {
    const std::optional<Sampler> sampler = find_sampler(pmus);
    if (!sampler)
        return std::nullopt;
    const MemHardware& hardware = *sampler->hardware;
    if (!request.loads && request.least_latency)
        throw UsageError("--ldlat applies only to loads", "leave it out, or give -t load");

    MemEvents chosen{std::string(hardware.name), {}};
    bool loads = false;
    bool stores = false;
    for (const Pmu* pmu : sampler->pmus) {
        for (const MemEvent* event : find_events(hardware, *pmu, request)) {
            chosen.events.push_back(event_text(hardware, *event, *pmu, request));
            loads |= event->loads;
            stores |= event->stores;
        }
    }
    if (chosen.events.empty()) {
        throw Error(fmt::format("this machine's {} has no event for {} alone", hardware.name,
                                request.loads ? "loads" : "stores"),
                    "leave out -t, to sample what it can");
    }
    if (loads != request.loads || stores != request.stores)
        chosen.hardware += loads ? " (loads only)" : " (stores only)";
    return chosen;
}

std::string why_no_mem_events(const Pmus& pmus) {
    const auto cores = pmus.cores();
    const bool arm =
        !sysfs_text("devices/system/cpu/cpu0/regs/identification/midr_el1").empty() ||
        std::ranges::any_of(cores, [](const Pmu* pmu) { return pmu->name.starts_with("armv"); });
    if (arm)
        return why_no_spe();
    if (cores.empty())
        return "this machine has no CPU PMU, as is usual in a virtual machine";

    const Pmu& core = *cores[0];
    // Only AMD's event numbers have high bits.
    if (read_text(core.path + "/format/event") == "config:0-7,32-35")
        return "there is no ibs_op PMU: IBS is off in the firmware, or a hypervisor hides it";
    if (read_text(core.path + "/caps/max_precise") == "0" && core.format("umask"))
        return "the CPU's PMU offers no PEBS, as is usual in a virtual machine";
    return fmt::format(
        "the PMU {} has no mem-loads or mem-stores event: the CPU lacks them, or is "
        "newer than the kernel",
        core.name);
}

std::string timed_accesses_note(std::string_view cause) {
    return fmt::format(
        "sampling the time spent at accesses, from cpu-clock and the registers, because {}", cause);
}

std::optional<MemRequest> mem_event_named(std::string_view name) {
    MemRequest request{.loads = false, .stores = false, .least_latency = {}};
    for (const std::string_view each : split(name, ",")) {
        bool known = false;
        for (const MemHardware& hardware : mem_hardware) {
            for (const MemEvent& event : hardware.events) {
                if (event.name != each)
                    continue;
                known = true;
                request.loads |= event.loads;
                request.stores |= event.stores;
            }
        }
        if (!known)
            return std::nullopt;
    }
    return request.loads || request.stores ? std::optional(request) : std::nullopt;
}

std::string list_mem_events(const Pmus& pmus) {
    const std::optional<Sampler> sampler = find_sampler(pmus);
    const std::string anywhere = fmt::format(
        "{:<13}: available, with addresses from the sampled registers\n"
        "{:<13}: available, as minor-faults,major-faults\n",
        "cpu-clock", page_faults_name);
    if (!sampler)
        return fmt::format("{}No hardware events: {}.\n", anywhere, why_no_mem_events(pmus));

    const MemHardware& hardware = *sampler->hardware;
    std::string list;
    for (const Pmu* pmu : sampler->pmus) {
        for (const MemEvent& event : hardware.events) {
            if (find_event(hardware, *pmu, event.loads, event.stores) == &event) {
                list += fmt::format("{:<13}: available, as {}\n", event.name,
                                    event_text(hardware, event, *pmu, {}));
            }
        }
    }
    return list + anywhere;
}

}  // namespace perfx
