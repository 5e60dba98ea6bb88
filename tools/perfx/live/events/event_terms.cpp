// SPDX-License-Identifier: GPL-2.0
#include "live/events/event_terms.h"

#include <algorithm>
#include <array>
#include <fmt/format.h>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "live/events/vendor_events.h"
#include "model/event_names.h"

namespace perfx {
namespace {

// None of these changes a count.
constexpr auto sampling_terms = std::to_array<std::string_view>(
    {"period", "freq", "time", "call-graph", "stack-size", "max-stack", "nr", "branch_type",
     "overwrite", "no-overwrite", "metric-id", "percore"});

class TermWriter {
public:
    TermWriter(std::string_view text, const Pmu* pmu, bool hybrid, Event& event)
        : text_(text), pmu_(pmu != nullptr ? *pmu : no_pmu_), hybrid_(hybrid), event_(event) {}

    // Names go first, so that the user's own terms win wherever they stand.
    void apply(const std::vector<TermSyntax>& terms) {
        std::vector<TermSyntax> settings;
        for (const TermSyntax& term : terms) {
            if (term.name == "name" && term.value)
                event_.name = *term.value;
            else if (!apply_event_name(term))
                settings.push_back(term);
        }
        for (const TermSyntax& term : settings)
            apply_setting(term);

        if (!parameters_.empty())
            throw UsageError(point_at(text_, named_, "this event needs a parameter"),
                             fmt::format("add {}=VALUE", *parameters_.begin()));
    }

private:
    bool apply_event_name(const TermSyntax& term) {
        // perf takes both pmu/NAME/ and pmu/event=NAME/.
        const bool assigned =
            term.name == "event" && term.value && !parse_decimal_or_hex(*term.value);
        const std::string_view name = assigned ? *term.value : term.name;
        if (pmu_.name.empty() || (!assigned && (term.value || pmu_.format(name))))
            return false;

        const auto generic = find_generic_event(name);
        if (const auto alias = pmu_.alias(name)) {
            apply_alias(name, *alias);
        } else if (pmu_.core && generic && generic->type != PERF_TYPE_SOFTWARE) {
            event_.attr.type = generic->type;
            event_.attr.config =
                generic->config | (hybrid_ ? uint64_t{pmu_.type} << PERF_PMU_TYPE_SHIFT : 0);
        } else if (const auto raw = parse_raw_event(name)) {
            event_.attr.config = *raw;
        } else {
            return false;
        }

        if (!named_.empty())
            throw UsageError(point_at(text_, name, "this is a second event in one"),
                             "give each event its own pair of slashes");
        named_ = name;
        return true;
    }

    void apply_alias(std::string_view name, const PmuAlias& alias) {
        for (const TermSyntax& term : parse_term_syntax(alias.terms)) {
            if (term.value == "?")
                parameters_.emplace(term.name);
            else if (term.name == "period")
                event_.settings[default_period_setting] = term.value.value_or("1");
            else
                apply_alias_term(name, term);
        }
        event_.unit = alias.unit;
        event_.scale = alias.scale;
        event_.snapshot = alias.snapshot;
    }

    // A vendor's table may need more than this kernel's driver has. Some of its terms share bits,
    // which perf ORs.
    void apply_alias_term(std::string_view name, const TermSyntax& term) {
        const auto format = pmu_.format(term.name);
        const auto value = parse_decimal_or_hex(term.value.value_or("1"));
        if (format ? value && *value > format->max_value()
                   : std::ranges::count(sampling_terms, term.name) == 0)
            throw UsageError(
                point_at(text_, name,
                         fmt::format("this event needs {}={}, which this kernel's {} does not take",
                                     term.name, term.value.value_or("1"), pmu_.name)),
                fmt::format("{}/format has what it takes; a newer kernel may have more",
                            pmu_.path));
        const uint64_t before = format ? event_.attr.*format->word : 0;
        apply_setting(term);
        if (format)
            event_.attr.*format->word |= before;
    }

    void apply_setting(const TermSyntax& term) {
        const auto format = pmu_.format(term.name);
        if (!format) {
            if (std::ranges::count(sampling_terms, term.name) == 0)
                refuse(term.name);
            event_.settings[std::string(term.name)] = term.value.value_or("1");
            return;
        }

        const auto value = term.value ? parse_decimal_or_hex(*term.value) : 1;
        if (!value)
            throw UsageError(point_at(text_, *term.value, "this is not a number"),
                             term.name == "event"
                                 ? did_you_mean(*term.value, pmu_.alias_names(), number_hint)
                                 : number_hint);
        if (*value > format->max_value())
            throw UsageError(
                point_at(text_, term.value.value_or(term.name), "this value is too big"),
                fmt::format("the most that {} takes is {:#x}", term.name, format->max_value()));
        format->store(*value, event_.attr);
        event_.chosen_config |= format->word == &Attr::config ? format->mask : 0;
        parameters_.erase(std::string(term.name));
    }

    [[noreturn]] void refuse(std::string_view name) const {
        auto known = pmu_.format_names();
        known.insert(known.end(), {"name", "config", "config1", "config2", "config3"});
        const std::string list = fmt::format("the terms are {}", fmt::join(known, ", "));
        for (std::string& alias : pmu_.alias_names())
            known.push_back(std::move(alias));
        for (const VendorEvent& event : vendor_events(pmu_))
            known.emplace_back(event.name);
        const std::string what =
            pmu_.name.empty() ? fmt::format("unknown term \"{}\"", name)
                              : fmt::format("{} has no term or event \"{}\"", pmu_.name, name);
        throw UsageError(point_at(text_, name, what), did_you_mean(name, known, list));
    }

    static constexpr const char* number_hint = "write it in decimal, or in hex after 0x";
    static inline const Pmu no_pmu_{.name = "", .path = "/dev/null", .cpus = {}};

    std::string_view text_;
    const Pmu& pmu_;
    bool hybrid_;
    Event& event_;
    std::string_view named_;
    std::set<std::string> parameters_;
};

}  // namespace

void apply_terms(std::string_view text, const std::vector<TermSyntax>& terms, const Pmu* pmu,
                 bool hybrid, Event& event) {
    TermWriter(text, pmu, hybrid, event).apply(terms);
}

std::optional<uint64_t> config_of_alias(const Pmu& pmu, std::string_view alias) {
    if (!pmu.alias(alias))
        return std::nullopt;
    Event event;
    apply_terms(alias, {{.name = alias, .value = {}}}, &pmu, false, event);
    return event.attr.config;
}

void apply_modifiers(std::string_view text, std::string_view letters, Event& event) {
    const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
    Attr& attr = event.attr;

    if (has('u') || has('k') || has('h')) {
        const bool first = !std::exchange(event.levels_chosen, true);
        attr.exclude_user = !has('u') && (first || attr.exclude_user != 0);
        attr.exclude_kernel = !has('k') && (first || attr.exclude_kernel != 0);
        attr.exclude_hv = !has('h') && (first || attr.exclude_hv != 0);
    }
    if (has('G') || has('H')) {
        const bool first = !std::exchange(event.guest_chosen, true);
        attr.exclude_guest = !has('G') && (first || attr.exclude_guest != 0);
        attr.exclude_host = !has('H') && (first || attr.exclude_host != 0);
    }
    attr.exclude_idle |= has('I');
    attr.pinned |= has('D');
    attr.exclusive |= has('e');

    constexpr long most_precise = 3;
    const long precise =
        std::count(letters.begin(), letters.end(), 'p') + static_cast<long>(attr.precise_ip);
    if (precise > most_precise)
        throw UsageError(point_at(text, letters, "this is too precise"), "the most is ppp");
    event.max_precise |= has('P');
    attr.precise_ip = static_cast<uint64_t>(has('P') ? most_precise : precise);

    event.reads_group |= has('S');

    // b only chooses how perf gets the same count.
    if (has('R'))
        throw UsageError(point_at(text, letters, "retirement latency (R) is not provided"),
                         "run `perf stat --record-tpebs`");
}

}  // namespace perfx
