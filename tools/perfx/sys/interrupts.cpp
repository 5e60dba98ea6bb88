// SPDX-License-Identifier: GPL-2.0
#include "sys/interrupts.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fmt/format.h>

#include "base/error.h"
#include "base/file.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sys/sysfs.h"

namespace perfx {
namespace {

constexpr const char* list_hint = "see `perfx list irq`";

std::vector<std::string> split_handlers(std::string_view text) {
    const auto names = split(text, ",");
    return {names.begin(), names.end()};
}

// The handlers follow the last gap of two spaces. Within a name or the list, gaps are single.
std::string_view last_column(std::string_view text) {
    const size_t gap = text.rfind("  ");
    return trim(gap == std::string_view::npos ? text : text.substr(gap));
}

void add_sysfs(Interrupts& interrupts) {
    const std::string root = sysfs_path("kernel/irq");
    for (const std::string& name : list_directory(root)) {
        const auto field = [&](const char* file) {
            return read_text(fmt::format("{}/{}/{}", root, name, file)).value_or("");
        };
        const auto number = parse_unsigned(name);
        const std::string actions = field("actions");
        // A chained IRQ has an action without a name.
        if (!number || actions.empty() || actions == "(null)")
            continue;

        Interrupt& irq = interrupts.irqs[static_cast<int>(*number)];
        irq.handlers = split_handlers(actions);
        if (!irq.counts.empty())
            continue;
        int cpu = 0;
        for (const std::string& count : split_handlers(field("per_cpu_count")))
            irq.counts[cpu++] = parse_unsigned(count).value_or(0);
        if (const std::string label = actions + field("hwirq"); interrupts.others.erase(label) > 0)
            irq.label = label;
    }
}

template <typename Test>
std::set<int> irqs_named(const Interrupts& interrupts, Test test) {
    std::set<int> found;
    for (const auto& [number, irq] : interrupts.irqs) {
        if (std::ranges::any_of(irq.handlers, test) || (!irq.label.empty() && test(irq.label)))
            found.insert(number);
    }
    return found;
}

// The first way of reading `name` that finds anything.
std::set<int> find_by_name(std::string_view name, const Interrupts& interrupts) {
    auto found = irqs_named(interrupts, [&](std::string_view n) { return n == name; });
    if (found.empty())
        found = irqs_named(interrupts, [&](std::string_view n) { return glob_match(name, n); });
    if (found.empty()) {
        const std::string lower = to_lower(name);
        found = irqs_named(interrupts, [&](auto& n) { return glob_match(lower, to_lower(n)); });
    }
    return found;
}

UsageError no_such_name(std::string_view name, const Interrupts& interrupts) {
    for (const auto& [label, description] : interrupts.others) {
        if (equal_ignoring_case(label, name))
            return UsageError(
                fmt::format("{}{} has no IRQ number, and its handler is not called the usual way, "
                            "so it cannot be measured",
                            label, description.empty() ? "" : " (" + description + ")"),
                "`perfx list irq` shows those that can; on x86, -e 'irq_vectors:*' counts the "
                "rest");
    }
    if (is_glob(name))
        return UsageError(fmt::format("no IRQ's handler matches \"{}\"", name), list_hint);

    std::vector<std::string> names;
    for (const auto& [number, irq] : interrupts.irqs)
        names.insert(names.end(), irq.handlers.begin(), irq.handlers.end());
    std::vector<std::string> suggestions;
    bool is_prefix = false;
    for (const std::string& near : similar(name, names)) {
        suggestions.push_back(
            fmt::format("{} ({})", near, format_ranges(find_by_name(near, interrupts))));
        is_prefix |= near.starts_with(name);
    }
    const std::string pattern = is_prefix ? fmt::format(" Patterns work too: -I '{}*'", name) : "";
    return UsageError(fmt::format("no IRQ is named \"{}\"", name),
                      suggestions.empty() ? list_hint
                                          : fmt::format("did you mean {}?{}",
                                                        join_with(suggestions, "or"), pattern));
}

std::set<int> find_one(std::string_view item, bool maybe_interval, const Interrupts& interrupts) {
    // As pasted from /proc/interrupts.
    const std::string_view bare = item.ends_with(':') ? item.substr(0, item.size() - 1) : item;
    auto numbers = parse_ranges(bare).value_or(std::set<int>{});
    const bool numeric = !numbers.empty() || parse_unsigned(bare);
    std::erase_if(numbers, [&](int number) { return !interrupts.irqs.contains(number); });

    // A handler may be called "1-0048", as I2C devices are.
    auto named = find_by_name(bare, interrupts);
    if (!named.empty() && !(parse_unsigned(bare) && !numbers.empty()))
        return named;
    if (!numbers.empty())
        return numbers;
    if (!numeric)
        throw no_such_name(bare, interrupts);
    throw UsageError(fmt::format("there is no IRQ {} with a handler", bare),
                     maybe_interval && parse_unsigned(bare)
                         ? fmt::format("-I names an IRQ here ({}). For perf's interval, write "
                                       "--interval-print {}",
                                       list_hint, bare)
                         : list_hint);
}

}  // namespace

Interrupts Interrupts::parse(std::string_view proc_interrupts) {
    Interrupts interrupts;
    std::vector<int> cpus;
    for (const std::string_view line : split(proc_interrupts, "\n")) {
        const size_t colon = line.find(':');
        if (colon == std::string_view::npos) {
            // Offline CPUs have no column.
            for (const std::string_view heading : split(line, " CPU"))
                cpus.push_back(static_cast<int>(parse_unsigned(heading).value_or(0)));
            continue;
        }

        Interrupt irq;
        std::string_view rest = trim(line.substr(colon + 1));
        for (const int cpu : cpus) {
            const std::string_view word = rest.substr(0, rest.find(' '));
            const auto count = parse_unsigned(word);
            if (!count)
                break;
            irq.counts[cpu] = *count;
            rest = trim(rest.substr(word.size()));
        }

        const std::string_view name = line.substr(0, colon);
        if (const auto number = parse_unsigned(name); number && *number <= max_range_value) {
            irq.handlers = split_handlers(last_column(rest));
            interrupts.irqs[static_cast<int>(*number)] = std::move(irq);
        } else {
            interrupts.others[std::string(name)] = rest;
        }
    }
    return interrupts;
}

Interrupts Interrupts::counts_now() {
    if (const auto text = read_text("/proc/interrupts"))
        return parse(*text);
    throw Error(fmt::format("cannot read /proc/interrupts: {}", strerror(errno)),
                "mount procfs; a container may have to be privileged");
}

Interrupts Interrupts::now() {
    Interrupts interrupts = counts_now();
    add_sysfs(interrupts);
    return interrupts;
}

std::set<int> threaded_irqs() {
    std::set<int> irqs;
    for (const std::string& pid : list_directory("/proc")) {
        // Such a thread is called "irq/NUMBER-HANDLER".
        const auto name = parse_unsigned(pid) ? read_text("/proc/" + pid + "/comm") : std::nullopt;
        if (name && name->starts_with("irq/")) {
            if (const auto number = parse_unsigned(name->substr(4, name->find('-') - 4)))
                irqs.insert(static_cast<int>(*number));
        }
    }
    return irqs;
}

void select_irqs(std::string_view text, bool maybe_interval, const Interrupts& interrupts,
                 IrqSelection& selection) {
    const auto items = split(text, ",");
    if (items.empty())
        throw UsageError("no IRQ is given",
                         "give a number, a handler's name, a pattern, a list of these, or all");
    for (const std::string_view item : items) {
        if (equal_ignoring_case(item, "all"))
            selection.all = true;
        else
            selection.numbers.merge(
                find_one(item, maybe_interval && items.size() == 1, interrupts));
    }
}

}  // namespace perfx
