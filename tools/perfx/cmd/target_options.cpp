// SPDX-License-Identifier: GPL-2.0
#include "cmd/target_options.h"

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
    static constexpr OptionValue methods = one_of("METHOD", "auto kernel tracepoint");
    return {0, "backend", methods, help, [&irqs](const std::string& name) {
                const size_t choice = methods.choose("--backend", name);
                irqs.backend.reset();
                if (choice > 0)
                    irqs.backend = choice == 1 ? IrqBackend::kernel : IrqBackend::tracepoint;
            }};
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
