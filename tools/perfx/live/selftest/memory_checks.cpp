// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/memory_checks.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <future>
#include <map>
#include <set>

#include "base/privilege.h"
#include "base/text.h"
#include "live/events/event_parser.h"
#include "live/events/mem_events.h"
#include "live/host/pagemap.h"
#include "live/selftest/parsed_json.h"

namespace perfx {
namespace {

// A run at the usual rate has about a thousand. The kernel may have lowered its limit on the rate.
constexpr double least_samples = 20;

template <typename Test>
double samples_where(const std::vector<SampledAccess>& accesses, const Test& test) {
    double samples = 0;
    for (const SampledAccess& access : accesses)
        samples += test(access) ? access.samples : 0;
    return samples;
}

double all_samples(const std::vector<SampledAccess>& accesses) {
    return samples_where(accesses, [](const SampledAccess&) { return true; });
}

// IBS samples a loop's other operations too, which have neither an address nor a level.
std::vector<SampledAccess> accesses_by(const PatternRecording& recording, const LoopCode& code) {
    std::vector<SampledAccess> found = recording.accesses;
    std::erase_if(found, [&](const SampledAccess& access) {
        return !code.contains(access.ip) || (access.address == 0 && access.level == "N/A");
    });
    return found;
}

// The loop `code` accesses the word at `offset` in each of the first `nodes` nodes.
void add_address_figures(std::string_view what, const PatternRecording& recording,
                         const LoopCode& code, uint64_t offset, uint64_t nodes,
                         CheckedFigures& figures) {
    const std::vector<SampledAccess> accesses = accesses_by(recording, code);
    const double right = samples_where(accesses, [&](const SampledAccess& access) {
        return recording.truth.node_at(access.address - offset).value_or(nodes) < nodes;
    });
    figures.push_back({fmt::format("samples of {}", what), all_samples(accesses), least_samples});
    figures.push_back(share_at_least(fmt::format("{} at the right address", what), right,
                                     all_samples(accesses), 98));
}

bool level_has(const SampledAccess& access, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(
        words, [&](std::string_view word) { return access.level.find(word) != std::string::npos; });
}

// The name says where most of the loads were, since that is the first thing to ask of a failure.
template <typename Test>
CheckedFigure level_figure(std::string name, const std::vector<SampledAccess>& loads,
                           double least_percent, const Test& is_right) {
    std::map<std::string, double> by_level;
    for (const SampledAccess& load : loads)
        by_level[load.level] += load.samples;
    if (!by_level.empty())
        name += fmt::format(" (most are \"{}\")",
                            std::ranges::max_element(by_level, {}, [](auto& level) {
                                return level.second;
                            })->first);
    return share_at_least(std::move(name), samples_where(loads, is_right), all_samples(loads),
                          least_percent);
}

double median_latency(std::vector<SampledAccess> accesses) {
    std::ranges::sort(accesses, {}, &SampledAccess::latency);
    double left = all_samples(accesses) / 2;
    for (const SampledAccess& access : accesses) {
        left -= access.samples;
        if (left <= 0)
            return access.latency;
    }
    return 0;
}

// What `mem record` samples with by default.
struct MemorySampler {
    // Empty for page faults.
    std::string hardware;
    bool is_spe = false;
    // These options let it sample loads that hit the first cache, which its default leaves out.
    std::vector<std::string> for_fast_loads = {};
    std::string why_no_hardware = {};
};

MemorySampler sampler_on(const CoreKind& core) {
    EventParser parser;
    const std::optional<MemEvents> chosen = choose_mem_events(parser.pmus(), {});
    if (!chosen)
        return {.hardware = "", .why_no_hardware = why_no_mem_events(parser.pmus())};
    EventList list;
    for (const std::string& event : chosen->events)
        parser.parse(event, list);
    if (std::ranges::none_of(list.events, [&](const Event& e) { return e.counts_on(core.cpu); }))
        throw CannotCheck(fmt::format("this kind of core has no {}", chosen->hardware));

    // SPE's shortest interval would give a million records of the fast loops. PEBS takes no
    // threshold below 3 cycles, and IBS has none by default.
    if (std::ranges::any_of(list.events, &Event::spe))
        return {chosen->hardware, true, {"--ldlat", "0", "-c", "65536"}};
    if (chosen->events.at(0).find("ldlat=") != std::string::npos)
        return {chosen->hardware, false, {"--ldlat", "3"}};
    return {chosen->hardware};
}

PatternRecording record_pattern(TestMachine& machine, const CoreKind& core, AccessPattern pattern,
                                const std::vector<std::string>& options, bool with_physical) {
    std::vector<std::string> record = {"mem", "record", "--no-buildid", "-o", "-"};
    record.insert(record.end(), options.begin(), options.end());
    std::string keys = "addr,symbol_daddr,mem,local_weight";
    if (with_physical) {
        record.emplace_back("--phys-addr");
        keys += ",phys_daddr";
    }
    const CommandOutput recorded =
        machine.commands.run(record, {std::string(name_of(pattern)), std::to_string(core.cpu)});
    const CommandOutput report = machine.commands.run(
        {"mem", "report", "-i", "-", "--itrace=M", "--format", "json", "-s", keys}, {},
        recorded.out);
    return PatternRecording::from_report(AccessTruth::from_json(recorded.truth), report.out);
}

// The checks share their recordings. Each is made when it is first needed, and so is its error.
template <typename Make>
auto on_demand(Make make) {
    return std::async(std::launch::deferred, std::move(make)).share();
}

void check_memory_on(TestMachine& machine, const CoreKind& core, std::vector<Check>& checks) {
    const bool has_physical =
        machine.ability("physical-addresses").status != Verdict::Status::unavailable &&
        pagemap_shows_frames();
    std::string method;
    const auto sampler = on_demand([&] {
        require_known_loops();
        machine.require("memory-accesses");
        MemorySampler found = sampler_on(core);
        method = found.hardware.empty() ? "page faults" : found.hardware;
        return found;
    });
    const auto by_default = on_demand([&] {
        const bool has_hardware = !sampler.get().hardware.empty();
        return record_pattern(
            machine, core, has_hardware ? AccessPattern::misses : AccessPattern::touches,
            has_hardware ? std::vector<std::string>()
                         : std::vector<std::string>{"-e", std::string(page_faults_name)},
            has_physical);
    });
    const auto hits = on_demand([&] {
        return record_pattern(machine, core, AccessPattern::hits, sampler.get().for_fast_loads,
                              false);
    });
    const auto add = [&](std::string_view name, std::string_view title, const auto& measure) {
        checks.push_back(attempt({name, title, "", core.name}, measure));
        checks.back().method = method;
    };

    add("data-addresses", "Data addresses of known accesses", [&] {
        const std::string& hardware = sampler.get().hardware;
        if (hardware.empty())
            return judge_fault_addresses(by_default.get());
        return judge_data_addresses(by_default.get(), hits.get(),
                                    !hardware.ends_with("(loads only)"));
    });
    add("data-levels", "Cache levels of known accesses", [&] {
        if (sampler.get().hardware.empty())
            throw CannotCheck("page faults have no level, and " + sampler.get().why_no_hardware);
        return judge_data_levels(by_default.get(), hits.get(), sampler.get().is_spe);
    });
    add("physical-addresses", "Physical addresses against pagemap", [&] {
        machine.require("physical-addresses");
        if (!has_physical)
            throw CannotCheck("pagemap shows no page frames to this process",
                              as_root() + ", or with CAP_SYS_ADMIN");
        return judge_physical_addresses(by_default.get());
    });
}

}  // namespace

PatternRecording PatternRecording::from_report(AccessTruth truth, std::string_view report_json) {
    const auto address = [](const ParsedJson& cell) {
        return parse_decimal_or_hex(cell.text()).value_or(0);
    };
    const ParsedJson report = ParsedJson::parse(report_json);
    PatternRecording recording{std::move(truth), {}};
    for (const ParsedJson& table : report["tables"].items()) {
        for (const ParsedJson& row : table["rows"].items()) {
            const std::string level = row["mem"].text();
            recording.accesses.push_back({row["samples"].number().value_or(0), address(row["addr"]),
                                          address(row["symbol_daddr"]), address(row["phys_daddr"]),
                                          level.empty() ? "N/A" : level,
                                          row["local_weight"].number().value_or(0)});
        }
    }
    for (const char* loss : {"lost_records", "lost_samples"})
        recording.lost += report["losses"][loss].number().value_or(0);
    return recording;
}

CheckedFigures judge_fault_addresses(const PatternRecording& touches) {
    const AccessTruth& truth = touches.truth;
    CheckedFigures figures;
    add_address_figures("first touches", touches, truth.stores, stored_word, pattern_nodes,
                        figures);

    // Pages are counted, and not samples, since NUMA balancing makes a page fault again.
    std::set<uint64_t> pages;
    for (const SampledAccess& access : accesses_by(touches, truth.stores)) {
        if (access.address - truth.region < small_page_nodes * node_spacing)
            pages.insert(access.address / truth.page_size);
    }
    const uint64_t touched = small_page_nodes * node_spacing / truth.page_size;
    figures.push_back({"small pages with a sample", static_cast<double>(pages.size()),
                       std::max(static_cast<double>(touched) - touches.lost, 0.0),
                       static_cast<double>(touched)});
    return figures;
}

CheckedFigures judge_data_addresses(const PatternRecording& misses, const PatternRecording& hits,
                                    bool has_stores) {
    CheckedFigures figures;
    add_address_figures("flushed loads", misses, misses.truth.loads, 0, pattern_nodes, figures);
    add_address_figures("cached loads", hits, hits.truth.loads, 0, cached_nodes, figures);
    // The first touches come from the same loop, and go to every node.
    if (has_stores)
        add_address_figures("stores", hits, hits.truth.stores, stored_word, pattern_nodes, figures);
    return figures;
}

CheckedFigures judge_data_levels(const PatternRecording& misses, const PatternRecording& hits,
                                 bool has_system_cache) {
    const auto is_first_level = [](const SampledAccess& load) {
        return level_has(load, {"L0", "L1"}) && !level_has(load, {"miss"});
    };
    // A core whose data sources are unknown tells only which cache was missed.
    const auto is_memory = [&](const SampledAccess& load) {
        return level_has(load, {"RAM", "PMEM", "CXL", "Memory-side", "miss"}) ||
               (has_system_cache && level_has(load, {"L3"}));
    };
    const std::vector<SampledAccess> flushed = accesses_by(misses, misses.truth.loads);
    // A prefetcher that follows pointers turns some misses into hits of a fill buffer. No memory
    // answers within 40 cycles, and SPE's latency has the wait for earlier loads too.
    return {level_figure("cached loads from L1", accesses_by(hits, hits.truth.loads), 90,
                         is_first_level),
            level_figure("flushed loads from memory", flushed, 70, is_memory),
            {"cycles of the median flushed load", median_latency(flushed), 40}};
}

CheckedFigures judge_physical_addresses(const PatternRecording& recording) {
    const AccessTruth& truth = recording.truth;
    double samples = 0;
    // For the small pages, and for the half that asks for huge ones.
    std::array<double, 2> resolved = {}, right = {};
    for (const SampledAccess& access : recording.accesses) {
        const bool is_store = truth.stores.contains(access.ip);
        const uint64_t offset = is_store ? stored_word : 0;
        const std::optional<uint64_t> node = truth.node_at(access.address - offset);
        if (!(is_store || truth.loads.contains(access.ip)) || !node ||
            truth.physical.at(*node) == 0)
            continue;
        const size_t half = *node < small_page_nodes ? 0 : 1;
        samples += access.samples;
        resolved[half] += access.physical != 0 ? access.samples : 0;
        right[half] += access.physical == truth.physical[*node] + offset ? access.samples : 0;
    }
    // A page that NUMA balancing has just unmapped has no address.
    CheckedFigures figures = {
        {"samples in pages that did not move", samples, least_samples},
        share_at_least("with a physical address", resolved[0] + resolved[1], samples, 90),
        share_at_least("right in small pages", right[0], resolved[0], 99)};
    if (resolved[1] > 0)
        figures.push_back(
            share_at_least("right where huge pages were asked for", right[1], resolved[1], 99));
    return figures;
}

std::vector<Check> check_memory(TestMachine& machine) {
    std::vector<Check> checks;
    for (const CoreKind& core : machine.cores)
        check_memory_on(machine, core, checks);
    return checks;
}

}  // namespace perfx
