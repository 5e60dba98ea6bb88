// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/handler_checks.h"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>

#include "base/ranges.h"
#include "live/irq/irq_counters.h"
#include "live/selftest/parsed_json.h"

namespace perfx {
namespace {

// Watching only a few keeps a large server's own interrupts from swamping those of the workload.
constexpr size_t most_watched_cpus = 4;
constexpr double least_calls = 50;

struct CountedSource {
    double calls = 0;
    double unmeasured = 0;
    // With the measuring's part, without which a short handler can come to 0.
    std::optional<double> instructions;
};

// Each handler of a shared line has a row, and is called for each of the line's interrupts.
CountedSource counted_for(int source, const std::vector<ParsedJson>& rows) {
    CountedSource counted;
    for (const ParsedJson& row : rows) {
        const bool is_its =
            row["kind"].text() == name_of(kind_of(source)) &&
            (kind_of(source) == SourceKind::irq ? row["irq"].number() == source
                                                : row["name"].text() == fixed_name_of(source));
        if (const double calls = row["calls"].number().value_or(0); is_its && calls > counted.calls)
            counted = {calls, row["unmeasured_calls"].number().value_or(0),
                       row["events"]["instructions"]["raw_per_call"].number()};
    }
    return counted;
}

double calls_in(const SourceCalls& calls, int source) {
    const auto found = calls.find(source);
    return found != calls.end() ? static_cast<double>(found->second) : 0;
}

// A handler's name is not shown, as that of a network interface can hold its hardware address.
std::string public_name_of(int source) {
    return kind_of(source) == SourceKind::irq ? fmt::format("IRQ {}", source)
                                              : fixed_name_of(source);
}

// Without `backend`, irqtop chooses.
CheckedFigures count_handlers(TestMachine& machine, std::optional<IrqBackend> backend) {
    std::set<int> cpus = machine.cpus;
    while (cpus.size() > most_watched_cpus)
        cpus.erase(*cpus.rbegin());
    const std::string list = format_ranges(cpus);
    std::vector<std::string> command = {"irqtop", "--format", "json", "-d", "3600", "-C", list};
    if (backend)
        command.insert(command.end(), {"--backend", std::string(name_of(*backend))});

    const Interrupts before = Interrupts::counts_now();
    const CommandOutput output = machine.commands.run(command, {"interrupts", list});
    return judge_handlers(output.out, calls_from_json(output.truth),
                          calls_by_source(before, Interrupts::counts_now(), cpus));
}

}  // namespace

SourceCalls calls_by_source(const Interrupts& before, const Interrupts& after,
                            const std::set<int>& cpus) {
    SourceCalls calls;
    for (const auto* sources : {&after.irqs, &after.fixed}) {
        for (const auto& [source, row] : *sources) {
            for (const int cpu : cpus)
                calls[source] += after.calls_since(before, source, cpu);
        }
    }
    return calls;
}

std::string calls_as_json(const SourceCalls& calls) {
    std::vector<std::string> pairs;
    pairs.reserve(calls.size());
    for (const auto& [source, count] : calls)
        pairs.push_back(fmt::format("[{}, {}]", source, count));
    return fmt::format("[{}]", fmt::join(pairs, ", "));
}

SourceCalls calls_from_json(std::string_view text) {
    SourceCalls calls;
    for (const ParsedJson& pair : ParsedJson::parse(text).items())
        calls[static_cast<int>(pair.items().at(0).number().value_or(0))] =
            static_cast<uint64_t>(pair.items().at(1).number().value_or(0));
    return calls;
}

CheckedFigures judge_handlers(std::string_view irqtop_json, const SourceCalls& inner,
                              const SourceCalls& outer) {
    const ParsedJson interval = ParsedJson::parse(irqtop_json);

    // A source is as busy as either side says, so that neither can hide it from the check.
    const std::vector<ParsedJson> rows = interval["sources"].items();
    std::map<SourceKind, std::pair<double, int>> busiest;
    for (const auto& [source, calls] : outer) {
        const std::pair own(std::max(calls_in(inner, source), counted_for(source, rows).calls),
                            source);
        if (own.first >= least_calls)
            busiest[kind_of(source)] = std::max(busiest[kind_of(source)], own);
    }
    if (busiest.empty())
        throw CannotCheck("no interrupt came often enough");

    CheckedFigures figures;
    double calls = 0, unmeasured = 0;
    std::pair<double, int> busiest_of_all;
    for (const auto& [kind, entry] : busiest) {
        const int source = entry.second;
        const CountedSource counted = counted_for(source, rows);
        // Each CPU can be in a call at a reading, and an edge that comes during its own handler
        // runs that again without being counted in /proc.
        const double slack = std::floor(calls_in(inner, source) / 100) + most_watched_cpus;
        figures.push_back({"calls of " + public_name_of(source), counted.calls,
                           std::max(calls_in(inner, source) - slack, 0.0),
                           calls_in(outer, source) + slack});
        calls += counted.calls;
        unmeasured += counted.unmeasured;
        busiest_of_all = std::max(busiest_of_all, entry);
    }
    if (interval["method"].text() == "procfs")
        return figures;

    // irqtop takes from /proc the calls that its method missed, and those would agree in any case.
    figures.push_back(share_at_least("calls that the method saw", calls - unmeasured, calls, 90));
    // A full buffer is no fault, if irqtop has owned up to enough records to explain the gap.
    if (const double lost = interval["lost_records"].number().value_or(0);
        !figures.back().holds() && lost > 0 && lost >= unmeasured)
        throw CannotCheck(
            fmt::format("{} records were lost, so too many calls came from /proc", lost));
    // No handler's length is known. This range catches a counter that stands still or wraps.
    if (const auto instructions = counted_for(busiest_of_all.second, rows).instructions)
        figures.push_back({"instructions in a call of " + public_name_of(busiest_of_all.second),
                           std::round(*instructions), 10, 10'000'000});
    return figures;
}

std::vector<Check> check_handlers(TestMachine& machine) {
    constexpr std::string_view name = "handler-calls", title = "Handlers' calls against /proc";
    const std::string& best = machine.ability("irq-counting").method;
    std::vector<Check> checks;
    for (const auto backend : {IrqBackend::kernel, IrqBackend::bpf, IrqBackend::tracepoint}) {
        checks.push_back(attempt({name, title, std::string(name_of(backend))}, [&] {
            try {
                return count_handlers(machine, backend);
            } catch (const CommandRefused& refusal) {
                if (name_of(backend) == best)
                    throw;
                throw CannotCheck(refusal.what());
            }
        }));
    }
    // No option asks for this one.
    if (best == "procfs")
        checks.push_back(attempt({name, title, best}, [&] { return count_handlers(machine, {}); }));
    return checks;
}

}  // namespace perfx
