// SPDX-License-Identifier: GPL-2.0
#include <algorithm>
#include <array>
#include <cerrno>
#include <fmt/format.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/listing.h"
#include "live/events/libpfm_events.h"
#include "live/events/perf_fd.h"
#include "live/events/pmu.h"
#include "live/events/vendor_events.h"
#include "live/host/tracefs.h"
#include "live/irq/irq_threads.h"
#include "model/event_names.h"

namespace perfx {
namespace {

struct Entry {
    // Patterns are matched against each.
    std::vector<std::string> names;
    std::string description = {};
    // It shows how to write an event, and is not one.
    bool is_form = false;
};

using Entries = std::vector<Entry>;

// Where we may not even try, it is listed.
bool machine_can_count(const GenericEvent& event) {
    Attr attr{};
    attr.type = event.type;
    attr.config = event.config;
    attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
    return perf_open(attr, 0, -1, -1, 0) || errno == EACCES || errno == EPERM;
}

Entries generic_entries(uint32_t type, bool tool) {
    Entries entries;
    for (const GenericEvent& event : generic_events()) {
        if (event.type != type || (event.tool != ToolEvent::none) != tool ||
            (type == PERF_TYPE_HARDWARE && !machine_can_count(event)))
            continue;
        entries.push_back({{std::string(event.name)}});
        if (!event.other_name.empty())
            entries.back().names.emplace_back(event.other_name);
    }
    return entries;
}

Entries cache_entries() {
    Entries entries;
    for (const std::string& name : cache_event_names()) {
        if (machine_can_count(find_generic_event(name).value()))
            entries.push_back({{name}});
    }
    return entries;
}

Entries pmu_entries() {
    Entries entries;
    const Pmus pmus;
    for (const Pmu& pmu : pmus.all()) {
        for (const std::string& alias : pmu.alias_names())
            entries.push_back({{fmt::format("{}/{}/", pmu.name, alias)}});
        if (const auto terms = pmu.format_names(); !terms.empty())
            entries.push_back(
                {{fmt::format("{}/{}=N/", pmu.name, fmt::join(terms, "=N,"))}, "", true});
    }
    return entries;
}

// A name comes once, however many boxes or kinds of core have it.
Entries vendor_entries() {
    Entries entries;
    const Pmus pmus;
    std::set<std::string_view> seen;
    for (const Pmu& pmu : pmus.all()) {
        for (const VendorEvent& event : vendor_events(pmu)) {
            if (seen.insert(event.name).second && !event.is_deprecated)
                entries.push_back({{std::string(event.name)}, std::string(event.description)});
        }
    }
    // libpfm4 knows the CPU's model, but not whether a virtual machine hides its PMU.
    if (!pmus.cores().empty()) {
        for (const LibpfmEvent& event : libpfm_events()) {
            if (!seen.contains(event.name) && !pmu_of_vendor_event(event.name))
                entries.push_back({{event.name}, event.description + " (libpfm4)"});
        }
    }
    return entries;
}

Entries tracepoint_entries() {
    const Tracefs tracefs;
    if (tracefs.problem())
        throw Error(*tracefs.problem());
    Entries entries;
    for (const std::string& name : tracefs.matching("*", "*"))
        entries.push_back({{name}});
    return entries;
}

std::string calls_of(const Interrupt& interrupt, std::string_view unit) {
    uint64_t total = 0;
    for (const auto& [cpu, count] : interrupt.counts)
        total += count;
    return fmt::format("{} {}", total, unit);
}

Entries irq_entries() {
    Entries entries;
    const Interrupts interrupts = Interrupts::now();
    for (const auto& [number, irq] : interrupts.irqs) {
        Entry entry{{std::to_string(number)}, calls_of(irq, "interrupts")};
        entry.names.insert(entry.names.end(), irq.handlers.begin(), irq.handlers.end());
        if (!irq.label.empty())
            entry.names.push_back(irq.label);
        entries.push_back(entry);
    }
    for (const auto& [source, counts] : interrupts.fixed)
        entries.push_back(
            {{spelling_of(source)},
             calls_of(counts, kind_of(source) == SourceKind::vector ? "interrupts" : "calls")});
    for (const int number : threaded_irqs()) {
        Entry& entry =
            entries.emplace_back(Entry{{spelling_of(source_of(SourceKind::thread, number))}});
        const auto irq = interrupts.irqs.find(number);
        for (const std::string& name :
             irq != interrupts.irqs.end() ? irq->second.handlers : std::vector<std::string>())
            entry.names.push_back("thread:" + name);
    }
    return entries;
}

struct Category {
    std::string_view name;
    std::string_view other_name;
    std::string_view tag;
    Entries (*entries)();
};

constexpr auto categories = std::to_array<Category>({
    {"hw", "hardware", "Hardware event", [] { return generic_entries(PERF_TYPE_HARDWARE, false); }},
    {"sw", "software", "Software event", [] { return generic_entries(PERF_TYPE_SOFTWARE, false); }},
    {"tool", "tool", "Tool event", [] { return generic_entries(PERF_TYPE_SOFTWARE, true); }},
    {"cache", "hwcache", "Hardware cache event", cache_entries},
    {"pmu", "pmu", "Kernel PMU event", pmu_entries},
    {"pfm", "vendor", "Vendor event", vendor_entries},
    {"raw", "raw", "Raw hardware event",
     [] {
         return Entries{{{"rNNN"}, "", true}};
     }},
    {"breakpoint", "breakpoints", "Hardware breakpoint",
     [] {
         return Entries{{{"mem:ADDRESS[/LENGTH][:ACCESS]"}, "", true}};
     }},
    {"tracepoint", "tracepoints", "Tracepoint event", tracepoint_entries},
    {"irq", "irqs", "IRQ, for -I", irq_entries},
});

bool wanted(const Entry& entry, const std::vector<std::string>& globs) {
    return std::ranges::any_of(entry.names, [&](const std::string& name) {
        const std::string lower = to_lower(name);
        return std::ranges::any_of(
            globs, [&](const std::string& glob) { return glob_match(glob, lower); });
    });
}

std::string format_entry(const Category& category, const Entry& entry) {
    const std::string names = fmt::format("{}", fmt::join(entry.names, " OR "));
    return fmt::format("  {:<50} [{}]{}{}\n", printable(names), category.tag,
                       entry.description.empty() ? "" : " ", printable(entry.description));
}

class ListCommand : public Command {
public:
    Usage usage() const override {
        return {"list", "[hw|sw|tool|cache|pmu|pfm|raw|breakpoint|tracepoint|irq|PATTERN]..."};
    }
    std::vector<Option> options() override { return {}; }

    int run(const Arguments& operands) override {
        std::vector<std::string> patterns = operands;
        const bool everything = patterns.empty();
        std::set<std::string_view> chosen;
        for (const Category& category : categories) {
            if (std::erase(patterns, category.name) + std::erase(patterns, category.other_name) > 0)
                chosen.insert(category.name);
        }

        // A word without wildcards matches any name that holds it.
        for (std::string& pattern : patterns)
            pattern = to_lower(is_glob(pattern) ? pattern : fmt::format("*{}*", pattern));

        std::string out, remarks;
        for (const Category& category : categories) {
            const bool whole = everything || chosen.contains(category.name);
            if (!whole && patterns.empty())
                continue;
            try {
                for (const Entry& entry : category.entries()) {
                    if (whole || wanted(entry, patterns))
                        out += format_entry(category, entry);
                }
            } catch (const Error& error) {
                if (chosen.contains(category.name))
                    throw;
                remarks += fmt::format("perfx: {}\n  hint: {}\n", error.what(), error.hint());
            }
        }
        print(out);
        write_all(STDERR_FILENO, remarks);
        if (out.empty() && !remarks.empty())
            return 1;
        if (out.empty()) {
            const bool wants_pmu =
                chosen.contains("hw") || chosen.contains("cache") || chosen.contains("pfm");
            throw Error(fmt::format("this machine has nothing that matches \"{}\"",
                                    fmt::join(operands, " ")),
                        wants_pmu && Pmus().cores().empty()
                            ? "it has no CPU PMU; `perfx list` shows what it has"
                            : "`perfx list` shows what it has");
        }
        return 0;
    }
};

}  // namespace

std::vector<std::string> listed_categories() {
    std::vector<std::string> names;
    names.reserve(categories.size());
    for (const Category& category : categories)
        names.emplace_back(category.name);
    return names;
}

std::vector<std::string> listed_names(bool of_irqs) {
    std::set<std::string> names;
    if (of_irqs)
        names = {"all", "softirq:all", "thread:all"};
    for (const Category& category : categories) {
        try {
            for (const Entry& entry :
                 (category.name == "irq") == of_irqs ? category.entries() : Entries()) {
                if (!entry.is_form)
                    names.insert(entry.names.begin(), entry.names.end());
            }
        } catch (const Error&) {
            continue;
        }
    }
    return {names.begin(), names.end()};
}

std::unique_ptr<Command> make_list() {
    return std::make_unique<ListCommand>();
}

}  // namespace perfx
