// SPDX-License-Identifier: GPL-2.0
#include "live/irq/interrupts.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fmt/format.h>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/ranges.h"
#include "base/text.h"
#include "live/host/sysfs.h"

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

        const auto [entry, is_new] = interrupts.irqs.try_emplace(static_cast<int>(*number));
        Interrupt& irq = entry->second;
        irq.handlers = split_handlers(actions);
        if (!is_new)
            continue;
        for (int cpu = 0; const std::string& text : split_handlers(field("per_cpu_count"))) {
            if (const uint64_t count = parse_unsigned(text).value_or(0); count > 0)
                irq.counts[cpu] = count;
            cpu++;
        }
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
    for (const auto& [label, row] : interrupts.others) {
        const std::string& description = row.description;
        if (equal_ignoring_case(label, name))
            return UsageError(
                fmt::format("{}{} has no IRQ number, and nothing marks its handler, so it cannot "
                            "be measured",
                            label, description.empty() ? "" : " (" + description + ")"),
                label == "TLB" ? "TLB shootdowns are a part of CAL"
                               : "`perfx list irq` shows those that can");
    }
    for (const std::string_view softirq : softirq_names()) {
        if (equal_ignoring_case(softirq, name))
            return UsageError(fmt::format("no IRQ is named \"{}\"", name),
                              fmt::format("for the softirq, write softirq:{}", softirq));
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
    // Not through parse_ranges(), which would spell out each number of a wide range.
    const auto first = parse_unsigned(trim(bare.substr(0, bare.find('-'))));
    const auto last = parse_unsigned(trim(bare.substr(bare.find('-') + 1)));
    const bool numeric = first && last && *first <= *last;
    std::set<int> numbers;
    for (const auto& [number, irq] : interrupts.irqs) {
        if (numeric && std::cmp_less_equal(*first, number) && std::cmp_less_equal(number, *last))
            numbers.insert(number);
    }

    // A handler may be called "1-0048", as I2C devices are.
    auto named = find_by_name(bare, interrupts);
    if (!named.empty() && !(parse_unsigned(bare) && !numbers.empty()))
        return named;
    if (!numbers.empty())
        return numbers;
    for (const auto& [source, counts] : interrupts.fixed) {
        if (kind_of(source) == SourceKind::vector &&
            equal_ignoring_case(fixed_name_of(source), bare))
            return {source};
    }
    if (!numeric)
        throw no_such_name(bare, interrupts);
    throw UsageError(fmt::format("there is no IRQ {} with a handler", bare),
                     maybe_interval && parse_unsigned(bare)
                         ? fmt::format("-I names an IRQ here ({}). For perf's interval, write "
                                       "--interval-print {}",
                                       list_hint, bare)
                         : list_hint);
}

// Softirqs or vectors, by a name, a number or a pattern.
std::set<int> find_fixed(SourceKind kind, std::string_view name, const Interrupts& interrupts) {
    const std::string pattern = equal_ignoring_case(name, "all") ? "*" : to_lower(name);
    std::set<int> found;
    std::vector<std::string> names;
    for (const auto& [source, counts] : interrupts.fixed) {
        if (kind_of(source) != kind)
            continue;
        names.push_back(fixed_name_of(source));
        if (glob_match(pattern, to_lower(names.back())) ||
            (kind == SourceKind::softirq && name == std::to_string(number_of(source))))
            found.insert(source);
    }
    if (found.empty())
        throw UsageError(fmt::format("there is no {} \"{}\"", name_of(kind), name),
                         names.empty() ? list_hint : "choose " + join_with(names, "or"));
    return found;
}

void select_threads(std::string_view name, const Interrupts& interrupts, IrqSelection& selection) {
    if (equal_ignoring_case(name, "all") || name == "*") {
        selection.all_threads = true;
        return;
    }
    // As ps shows it: irq/NUMBER-HANDLER.
    if (name.starts_with("irq/"))
        name = name.substr(0, name.find('-')).substr(4);
    for (const int irq : find_one(name, false, interrupts)) {
        if (kind_of(irq) != SourceKind::irq)
            throw UsageError(fmt::format("{} has no thread", spelling_of(irq)), list_hint);
        selection.numbers.insert(source_of(SourceKind::thread, irq));
    }
}

// Calls `take` with each row's name, its counts and the rest of its line.
template <typename Take>
void parse_table(std::string_view text, const Take& take) {
    std::vector<int> cpus;
    for (const std::string_view line : split(text, "\n")) {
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
            if (*count > 0)
                irq.counts[cpu] = *count;
            rest = trim(rest.substr(word.size()));
        }
        take(line.substr(0, colon), std::move(irq), rest);
    }
}

}  // namespace

Interrupts Interrupts::parse(std::string_view proc_interrupts, std::string_view proc_softirqs) {
    Interrupts all;
    parse_table(proc_interrupts, [&](std::string_view name, Interrupt irq, std::string_view rest) {
        const auto vector = std::ranges::find(vectors(), name, &Vector::label);
        if (const auto number = parse_unsigned(name); number && *number <= max_range_value) {
            irq.handlers = split_handlers(last_column(rest));
            all.irqs[static_cast<int>(*number)] = std::move(irq);
        } else if (vector != vectors().end() && has_vectors) {
            const auto index = static_cast<int>(vector - vectors().begin());
            all.fixed[source_of(SourceKind::vector, index)] = std::move(irq);
        } else {
            all.others[std::string(name)] = {std::string(rest), std::move(irq.counts)};
        }
    });
    int number = 0;
    parse_table(proc_softirqs, [&](std::string_view, Interrupt softirq, std::string_view) {
        all.fixed[source_of(SourceKind::softirq, number++)] = std::move(softirq);
    });
    return all;
}

Interrupts Interrupts::counts_now() {
    if (const auto text = read_text("/proc/interrupts"))
        return parse(*text, read_text("/proc/softirqs").value_or(""));
    throw Error(fmt::format("cannot read /proc/interrupts: {}", strerror(errno)),
                "mount procfs; a container may have to be privileged");
}

uint64_t calls_between(uint64_t before, uint64_t now) {
    // A counter that wrapped has gone only a short way, as it is read far more often than that.
    constexpr uint32_t most_across_a_wrap = 1 << 28;
    if (now >= before)
        return now - before;
    const auto wrapped = static_cast<uint32_t>(now - before);
    return wrapped < most_across_a_wrap ? wrapped : now;
}

uint64_t Interrupts::calls_since(const Interrupts& before, int source, int cpu) const {
    const auto count = [&](const Interrupts& when) -> uint64_t {
        const auto& sources = kind_of(source) == SourceKind::irq ? when.irqs : when.fixed;
        const auto found = sources.find(source);
        const bool known = found != sources.end() && found->second.counts.contains(cpu);
        return known ? found->second.counts.at(cpu) : 0;
    };
    return calls_between(count(before), count(*this));
}

Interrupts Interrupts::now() {
    Interrupts interrupts = counts_now();
    add_sysfs(interrupts);
    return interrupts;
}

void select_irqs(std::string_view text, bool maybe_interval, const Interrupts& interrupts,
                 IrqSelection& selection) {
    const auto items = split(text, ",");
    if (items.empty())
        throw UsageError("no IRQ is given",
                         "give a number, a handler's name, a pattern, a list of these, or all");
    for (const std::string_view item : items) {
        // A handler's own name may have a colon too, as in ACPI:Ged.
        const size_t colon = std::min(item.find(':'), item.size());
        const std::string kind = to_lower(trim(item.substr(0, colon)));
        const std::string_view name =
            colon + 1 < item.size() ? trim(item.substr(colon + 1)) : "all";
        const bool is_handler =
            !irqs_named(interrupts, [&](std::string_view n) { return n == item; }).empty();
        if (equal_ignoring_case(item, "all"))
            selection.all = true;
        else if (!is_handler && kind == "thread")
            select_threads(name, interrupts, selection);
        else if (!is_handler && (kind == "softirq" || kind == "vector"))
            selection.numbers.merge(find_fixed(
                kind == "softirq" ? SourceKind::softirq : SourceKind::vector, name, interrupts));
        else
            selection.numbers.merge(
                find_one(item, maybe_interval && items.size() == 1, interrupts));
    }
}

}  // namespace perfx
