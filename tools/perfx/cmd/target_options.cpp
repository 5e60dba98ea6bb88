// SPDX-License-Identifier: GPL-2.0
#include "cmd/target_options.h"

#include <fmt/core.h>

#include "analysis/session/time_ranges.h"
#include "base/error.h"
#include "base/text.h"

namespace perfx {

std::vector<Option> target_options(TargetRequest& target) {
    const auto add_ids = [](std::string_view option, std::vector<int>& ids) {
        return [option, &ids](Text t) {
            std::ranges::copy(option_ids(option, t, 1), std::back_inserter(ids));
        };
    };
    // clang-format off
    return {
        {'a', "all-cpus", "", "measure on every CPU",
         [&](Text) { target.all_cpus = true; }},
        {'C', "cpu", "CPUS", "measure on these CPUs, as in 0-3,8",
         [&](Text t) { target.cpus = option_cpus(t); }},
        {'p', "pid", "PIDS", "measure in these processes", add_ids("--pid", target.processes)},
        {'t', "tid", "TIDS", "measure in these threads", add_ids("--tid", target.threads)},
        {'i', "no-inherit", "", "leave out child processes and new threads",
         [&](Text) { target.inherit = false; }},
    };
    // clang-format on
}

Option backend_option(std::string_view help, HandlerRequest& irqs) {
    static constexpr OptionValue methods = one_of("METHOD", "auto kernel bpf tracepoint");
    return {0, "backend", methods, help, [&irqs](const std::string& name) {
                const size_t choice = methods.choose("--backend", name);
                irqs.backend.reset();
                if (choice > 0)
                    irqs.backend = static_cast<IrqBackend>(choice - 1);
            }};
}

Option slower_than_option(std::string_view help, uint64_t& time) {
    static constexpr auto units =
        std::to_array<std::pair<std::string_view, uint64_t>>({{"ns", 1},
                                                              {"nsec", 1},
                                                              {"us", 1000},
                                                              {"usec", 1000},
                                                              {"\u00b5s", 1000},
                                                              {"\u03bcs", 1000},
                                                              {"ms", 1'000'000},
                                                              {"msec", 1'000'000},
                                                              {"s", 1'000'000'000},
                                                              {"sec", 1'000'000'000}});
    return {0, "slower-than", "TIME", help, [&time](Text text) {
                const std::string_view given = trim(text);
                const size_t end = std::min(given.find_first_not_of("0123456789."), given.size());
                const auto unit = std::ranges::find(units, to_lower(trim(given.substr(end))),
                                                    &decltype(units)::value_type::first);
                time = unit != units.end()
                           ? parse_scaled(given.substr(0, end), unit->second).value_or(0)
                           : 0;
                if (time == 0)
                    throw UsageError(fmt::format("--slower-than cannot be \"{}\"", text),
                                     "give a time above 0 with its unit, as in 100us or 1.5ms");
            }};
}

void settle_cgroups(TargetRequest& target, const HandlerRequest& irqs) {
    if (target.watches_tasks() || !irqs.empty())
        throw UsageError(irqs.empty() ? "a cgroup and a process are two targets"
                                      : "an interrupt handler belongs to no cgroup",
                         "choose one");
    target.all_cpus = true;
}

void settle_target(TargetRequest& target, const HandlerRequest& irqs,
                   std::vector<std::string>& notes) {
    if (target.watches_tasks() && target.watches_cpus()) {
        notes.emplace_back("-p and -t override -a and -C, as in perf");
        target.all_cpus = false;
        target.cpus.reset();
    }
    if (target.cpus)
        target.all_cpus = false;
    else if (!irqs.empty() || (target.command.empty() && !target.watches_tasks()))
        target.all_cpus = true;
}

}  // namespace perfx
