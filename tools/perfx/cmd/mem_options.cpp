// SPDX-License-Identifier: GPL-2.0
#include "cmd/mem_options.h"

#include <fmt/core.h>

#include "analysis/query/counts.h"
#include "analysis/session/selection.h"
#include "base/text.h"

namespace perfx {
namespace {

template <typename Test>
bool all_sampling_events(const Recording& recording, const Test& test) {
    const std::vector<RecordedEvent>& events = recording.events.all();
    return std::ranges::any_of(events, &RecordedEvent::takes_samples) &&
           std::ranges::all_of(events, [&](const RecordedEvent& event) {
               return !event.takes_samples() || event.has_nearby_stores() || test(event);
           });
}

void check_numa(const Recording& recording) {
    require_physical_addresses(recording);
    const Topology topology(recording.features);
    if (!topology.knows_memory_nodes() || !topology.knows_cpu_nodes())
        throw Error(fmt::format("{} does not say which {} belong to which node", recording.name,
                                topology.knows_cpu_nodes() ? "physical addresses" : "CPUs"),
                    "that needs a finished recording, from a kernel with CONFIG_NUMA and "
                    "CONFIG_MEMORY_HOTPLUG; `-s cpu,phys_page` works without");
    if (!topology.has_one_node() && !records_field(recording, PERF_SAMPLE_CPU))
        throw Error(
            fmt::format("the samples in {} do not say which CPU they are from", recording.name),
            "record with --sample-cpu, or use `-s phys_node` for the memory's side alone");
}

}  // namespace

bool is_of_page_faults(const Recording& recording) {
    return all_sampling_events(
        recording, [](const RecordedEvent& event) { return event.counts_page_faults(); });
}

bool is_of_timed_accesses(const Recording& recording) {
    return all_sampling_events(recording,
                               [](const RecordedEvent& event) { return event.times_accesses(); });
}

bool has_only_addresses(const Recording& recording) {
    return all_sampling_events(recording, std::not_fn(has_latencies));
}

void require_physical_addresses(const Recording& recording) {
    if (!records_field(recording, PERF_SAMPLE_PHYS_ADDR))
        throw Error(fmt::format("the samples in {} have no physical addresses", recording.name),
                    "record again with `perfx mem --phys-addr record`, which needs root or "
                    "CAP_PERFMON");
}

std::vector<Option> MemOptions::table() {
    // clang-format off
    return {
        {'t', "type", access_types, "the columns for load, store or both (default); it picks no samples",
         [&](Text t) {
             const auto words = split(t, ",");
             if (words.empty())
                 throw UsageError("-t is empty", "write load, store or load,store");
             with_loads_ = false;
             for (const std::string_view word : words)
                 with_loads_ |= access_types.choose("-t", word) == 0;
         }},
        {0, "data-page-size", "", "add the size of the data's page to the sort keys",
         [&](Text) { with_page_size = true; }},
        {'T', "type-profile", "", "add up the accesses by the type of their data",
         [&](Text) { by_type_ = true; }},
        {0, "summary", "", "fit latencies by level, and the costliest code and data, on one screen",
         [&](Text) { set_view(View::summary); }},
        {0, "shared", "", "list the physical pages that several processes share",
         [&](Text) { set_view(View::shared); }},
        {0, "numa", "", "add up the accesses by the CPU's node and the memory's",
         [&](Text) { set_view(View::numa); }},
        {'D', "dump-raw-samples", "", "print a line for each sample",
         [&](Text) { set_view(View::dump); }},
    };
    // clang-format on
}

void MemOptions::set_view(View wanted) {
    if (view != View::accesses && view != wanted)
        throw UsageError("--summary, --shared, --numa and -D do not go together",
                         "run one at a time");
    view = wanted;
}

void MemOptions::check(const Recording& recording) const {
    const bool has_snapshot = recording.features.extras.has_snapshot;
    if (view == View::numa)
        return check_numa(recording);
    if (view == View::shared && !has_snapshot)
        require_physical_addresses(recording);

    const bool has_accesses =
        view == View::shared ? has_snapshot || records_field(recording, PERF_SAMPLE_ADDR)
                             : records_field(recording, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC);
    if (!has_accesses)
        throw Error(fmt::format("the samples in {} have no data addresses", recording.name),
                    "record with `perfx mem record`, or read this one with `perfx report`");
    if (with_page_size && !records_field(recording, PERF_SAMPLE_DATA_PAGE_SIZE))
        throw Error(fmt::format("the samples in {} have no page sizes", recording.name),
                    "record again with --data-page-size, or leave it out here");
}

std::string_view MemOptions::sort_order(const Recording& recording,
                                        bool with_physical_address) const {
    if (view == View::numa)
        return "cpu_node,phys_node,locality";
    if (by_type_)
        return has_only_addresses(recording) ? "type" : "mem,snoop,tlb,type";
    if (is_of_timed_accesses(recording))
        return timed_order;
    if (has_only_addresses(recording))
        return "sym,dso,symbol_daddr,dso_daddr,data_kind";
    if (!with_loads_)
        return "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked";
    // As in perf, the last two latencies make way for what is added.
    return with_physical_address || with_page_size
               ? memory_order.substr(0, memory_order.find(",local_ins_lat"))
               : memory_order;
}

}  // namespace perfx
