// SPDX-License-Identifier: GPL-2.0
#include "live/events/event_parser.h"

#include <algorithm>
#include <fmt/format.h>
#include <linux/hw_breakpoint.h>

#include "base/error.h"
#include "base/text.h"
#include "live/events/event_terms.h"
#include "live/events/libpfm_events.h"
#include "live/events/mem_events.h"
#include "live/events/open_errors.h"
#include "live/events/vendor_events.h"
#include "model/event_names.h"
#include "perfdata/header.h"

namespace perfx {
namespace {

#if defined(__aarch64__)
constexpr uint64_t instruction_breakpoint_length = HW_BREAKPOINT_LEN_4;
#else
constexpr uint64_t instruction_breakpoint_length = sizeof(long);
#endif

Event make_event(std::string_view name, uint32_t type, uint64_t config) {
    Event event;
    event.name = name;
    event.attr.type = type;
    event.attr.config = config;
    event.attr.exclude_guest = 1;
    return event;
}

void assign_pmu(const Pmu& pmu, Event& event) {
    event.cpus = pmu.cpus;
    event.uncore = pmu.uncore;
    event.aux = pmu.writes_aux();
    event.spe = pmu.is_spe();
    if (pmu.core || pmu.uncore)
        event.hardware = pmu.name;
}

// How a bare name is shown when each kind of core has a figure of its own.
std::string name_on(const Pmu& pmu, const EventSyntax& syntax) {
    return fmt::format("{}/{}/{}", pmu.name, syntax.name, syntax.modifiers);
}

// A kernel group holds one hardware PMU's events. Software ones stay with the first core PMU.
void add_groups(size_t first, bool weak, EventList& list) {
    std::vector<std::pair<std::string, EventGroup>> parts;
    for (size_t i = first; i < list.events.size(); i++) {
        const Event& event = list.events[i];
        if (event.tool != ToolEvent::none)
            continue;
        auto part = std::find_if(parts.begin(), parts.end(), [&](const auto& candidate) {
            const bool either_uncore =
                event.uncore || list.events[candidate.second.members[0]].uncore;
            return candidate.first == event.hardware ||
                   (!either_uncore && (candidate.first.empty() || event.hardware.empty()));
        });
        if (part == parts.end())
            part = parts.insert(part, {"", EventGroup{.members = {}, .weak = weak}});
        if (part->first.empty())
            part->first = event.hardware;
        part->second.members.push_back(i);
    }
    for (auto& part : parts)
        list.groups.push_back(std::move(part.second));
}

}  // namespace

void EventParser::parse(std::string_view text, EventList& list) {
    text_ = text;
    for (const GroupSyntax& group : parse_event_syntax(text)) {
        const size_t first = list.events.size();
        for (const EventSyntax& syntax : group.events) {
            const size_t first_row = list.events.empty() ? 0 : list.events.back().row + 1;
            for (Event& event : resolve(syntax)) {
                // Patterns multiply, and no recording can have more.
                if (list.events.size() == max_events)
                    throw UsageError(
                        point_at(text, syntax.text, "this is past the limit on events"),
                        fmt::format("choose at most {}", max_events));
                event.row += first_row;
                // perf's rule: modifiers let guests be counted, unless they have a u or a p.
                if (!syntax.modifiers.empty())
                    event.attr.exclude_guest = 0;
                for (const std::string_view letters : {syntax.modifiers, group.modifiers}) {
                    apply_modifiers(text, letters, event);
                    if (!event.guest_chosen && letters.find_first_of("upP") != std::string::npos)
                        event.attr.exclude_guest = 1;
                }
                list.events.push_back(std::move(event));
                if (!group.braced)
                    add_groups(list.events.size() - 1, false, list);
            }
        }
        if (group.braced)
            add_groups(first, group.modifiers.find('W') != std::string::npos, list);
    }
}

EventParser::Events EventParser::resolve(const EventSyntax& syntax) {
    if (syntax.breakpoint)
        return {breakpoint(syntax)};
    if (syntax.terms) {
        if (const auto pmus = pmus_.matching(syntax.name); !pmus.empty())
            return on_pmus(syntax, pmus, "");
    }
    if (Events events = generic(syntax); !events.empty())
        return events;
    // Only a name with a colon can be a tracepoint, and only one without can be an alias.
    if (Events events = syntax.name.find(':') == std::string_view::npos
                            ? aliases(syntax, syntax.name)
                            : tracepoints(syntax);
        !events.empty())
        return events;
    if (Events events = libpfm(syntax); !events.empty())
        return events;
    refuse(syntax);
}

void EventParser::finish(const EventSyntax& syntax, const Pmu* pmu, Event& event) const {
    if (pmu != nullptr)
        assign_pmu(*pmu, event);
    if (syntax.terms)
        apply_terms(text_, *syntax.terms, pmu, hybrid(), event);
}

Event EventParser::breakpoint(const EventSyntax& syntax) const {
    const auto number = [&](std::string_view digits) {
        if (const auto value = parse_decimal_or_hex(digits))
            return *value;
        throw UsageError(point_at(text_, digits, "this is not a number"),
                         "a breakpoint looks like mem:0x601040/8:w");
    };
    const auto& [address, length, access] = *syntax.breakpoint;

    Event event = make_event(syntax.text, PERF_TYPE_BREAKPOINT, 0);
    Attr& attr = event.attr;
    for (const char letter : access.empty() ? "rw" : access) {
        const uint32_t bit = letter == 'r'   ? HW_BREAKPOINT_R
                             : letter == 'w' ? HW_BREAKPOINT_W
                             : letter == 'x' ? HW_BREAKPOINT_X
                                             : HW_BREAKPOINT_EMPTY;
        if (bit == HW_BREAKPOINT_EMPTY || (attr.bp_type & bit) != 0)
            throw UsageError(point_at(text_, access, "unknown kind of access"),
                             "give r, w, rw or x; modifiers follow after another colon");
        attr.bp_type |= bit;
    }
    attr.bp_addr = number(address);
    attr.bp_len = !length.empty()                   ? number(length)
                  : attr.bp_type == HW_BREAKPOINT_X ? instruction_breakpoint_length
                                                    : uint64_t{HW_BREAKPOINT_LEN_4};
    finish(syntax, nullptr, event);
    return event;
}

EventParser::Events EventParser::generic(const EventSyntax& syntax) const {
    auto known = find_generic_event(syntax.name);
    if (const auto raw = parse_raw_event(syntax.name))
        known = GenericEvent{syntax.name, "", PERF_TYPE_RAW, *raw};
    if (!known)
        return {};

    Event event = make_event(syntax.text, known->type, known->config);
    event.tool = known->tool;
    if (event.tool != ToolEvent::none) {
        event.unit = "ns";
    } else if (event.is_clock()) {
        event.unit = "msec";
        event.scale = 1e-6;
    }

    const auto cores = pmus_.cores();
    if (known->type == PERF_TYPE_SOFTWARE || !hybrid()) {
        const bool on_core = known->type != PERF_TYPE_SOFTWARE && !cores.empty();
        finish(syntax, on_core ? cores[0] : nullptr, event);
        return {event};
    }

    Events events;
    for (const Pmu* core : cores) {
        Event& own = events.emplace_back(event);
        own.name = name_on(*core, syntax);
        own.row = events.size() - 1;
        if (known->type == PERF_TYPE_RAW)
            own.attr.type = core->type;
        else
            own.attr.config |= uint64_t{core->type} << PERF_PMU_TYPE_SHIFT;
        finish(syntax, core, own);
    }
    return events;
}

EventParser::Events EventParser::on_pmus(const EventSyntax& syntax,
                                         const std::vector<const Pmu*>& pmus,
                                         std::string_view alias) const {
    const bool name_is_alias = !alias.empty();
    EventSyntax full = syntax;
    if (name_is_alias) {
        full.terms = syntax.terms.value_or(std::vector<TermSyntax>{});
        full.terms->insert(full.terms->begin(), {.name = alias, .value = {}});
    }

    // A pattern may also match PMUs that lack the event. It is an error only if all do.
    Events events;
    std::optional<UsageError> first_error;
    for (const Pmu* pmu : pmus) {
        Event event = make_event(syntax.text, pmu->type, 0);
        const bool own_row = (pmu->core || pmu->is_spe()) && pmus.size() > 1;
        if (own_row)
            event.name = name_is_alias ? name_on(*pmu, syntax)
                                       : pmu->name + event.name.substr(syntax.name.size());
        try {
            finish(full, pmu, event);
        } catch (const UsageError& error) {
            first_error = first_error.value_or(error);
            continue;
        }
        if (!events.empty())
            event.row = events.back().row + (own_row || event.name != events.back().name ? 1 : 0);
        events.push_back(std::move(event));
    }
    if (events.empty())
        throw UsageError(*first_error);
    return events;
}

EventParser::Events EventParser::tracepoints(const EventSyntax& syntax) {
    const auto parts = split(syntax.name, ":");
    if (parts.size() != 2)
        return {};

    Events events;
    for (const std::string& name : tracefs().matching(parts[0], parts[1])) {
        Event& event = events.emplace_back(make_event(is_glob(syntax.name) ? name : syntax.text,
                                                      PERF_TYPE_TRACEPOINT, tracefs().id(name)));
        event.row = events.size() - 1;
        event.tracepoint = name;
        finish(syntax, nullptr, event);
    }
    return events;
}

// The event of that name on each PMU that has one, such as each box of an uncore unit.
EventParser::Events EventParser::aliases(const EventSyntax& syntax, std::string_view name) const {
    std::vector<const Pmu*> owners;
    for (const Pmu& pmu : pmus_.all()) {
        if (pmu.alias(name))
            owners.push_back(&pmu);
    }
    return owners.empty() ? Events() : on_pmus(syntax, owners, name);
}

// libpfm4 writes perf's "event.mask" as "EVENT:MASK", and may put its own name for one PMU in
// front, as in "skl::". Where perf has that name, perf's meaning holds.
EventParser::Events EventParser::libpfm(const EventSyntax& syntax) const {
    const size_t prefix = syntax.name.find("::");
    const bool names_pmu = prefix != std::string_view::npos;
    std::string dotted(syntax.name.substr(names_pmu ? prefix + 2 : 0));
    std::ranges::replace(dotted, ':', '.');
    if (!names_pmu) {
        if (Events events = aliases(syntax, dotted); !events.empty())
            return events;
        refuse_if_vendors(syntax, dotted);
    }

    const auto encoding = encode_libpfm_event(std::string(syntax.name));
    if (!encoding)
        return {};
    const Pmu* pmu = pmus_.with_type(encoding->type);
    if (const auto cores = pmus_.cores(); pmu == nullptr && cores.size() == 1)
        pmu = cores[0];
    if (pmu != nullptr && pmu->alias(dotted))
        return on_pmus(syntax, {pmu}, dotted);

    // Unless it is told which, libpfm4 takes a unit's first box.
    std::vector<const Pmu*> boxes = {pmu};
    if (pmu != nullptr && pmu->uncore && !names_pmu)
        boxes = pmus_.matching(pmu->name.substr(0, pmu->name.find_last_not_of("_0123456789") + 1));
    Events events;
    for (const Pmu* box : boxes) {
        Event& event = events.emplace_back(
            make_event(syntax.text, box != pmu ? box->type : encoding->type, encoding->config));
        event.attr.config1 = encoding->config1;
        event.attr.config2 = encoding->config2;
        event.attr.exclude_user = encoding->exclude_user;
        event.attr.exclude_kernel = encoding->exclude_kernel;
        finish(syntax, box, event);
    }
    return events;
}

// For a name that no PMU here has. If it is one of this CPU's, then its PMU is missing.
void EventParser::refuse_if_vendors(const EventSyntax& syntax, std::string_view name) const {
    const auto pmu = pmu_of_vendor_event(name);
    if (!pmu)
        return;
    if (pmus_.cores().empty())
        throw no_core_pmu(syntax.text);
    throw Error(fmt::format("cannot count {}: it is an event of the PMU {}, which this machine "
                            "does not have",
                            syntax.text, *pmu),
                "an uncore PMU needs its driver, such as intel_uncore or amd_uncore, and a "
                "virtual machine seldom has one");
}

void EventParser::refuse(const EventSyntax& syntax) {
    const auto fail = [&](std::string_view piece, const std::string& what, std::string hint) {
        return UsageError(point_at(text_, piece, what), std::move(hint));
    };
    const auto parts = split(syntax.name, ":");

    std::vector<std::string> names = cache_event_names();
    for (const GenericEvent& event : generic_events())
        names.insert(names.end(), {std::string(event.name), std::string(event.other_name)});
    std::erase(names, "");
    std::vector<std::string> pmu_names;
    std::set<std::string_view> vendor_names;
    for (const Pmu& pmu : pmus_.all()) {
        pmu_names.push_back(pmu.name);
        const auto own = pmu.alias_names();
        names.insert(names.end(), own.begin(), own.end());
        for (const VendorEvent& event : vendor_events(pmu))
            vendor_names.insert(event.name);
    }
    names.insert(names.end(), vendor_names.begin(), vendor_names.end());

    if (parts.size() > 1 && std::count(names.begin(), names.end(), parts[0]) > 0)
        throw fail(parts[1], "unknown modifier", modifier_hint);
    if (parts.size() == 2) {
        if (tracefs().problem())
            throw Error(*tracefs().problem());
        throw fail(
            syntax.name, fmt::format("no tracepoint is named \"{}\"", syntax.name),
            did_you_mean(syntax.name, tracefs().matching("*", "*"), "see `perfx list tracepoint`"));
    }
    if (syntax.terms && syntax.name == "cpu" && pmus_.cores().empty())
        throw no_core_pmu(syntax.text);
    if (syntax.terms && syntax.name.starts_with("arm_spe") &&
        std::ranges::none_of(pmus_.all(), &Pmu::is_spe))
        throw Error(fmt::format("cannot use {}: {}", syntax.text, why_no_spe()),
                    "`perfx mem record` samples with what this machine has");
    if (syntax.terms)
        throw Error(point_at(text_, syntax.name,
                             fmt::format("this machine has no PMU named \"{}\"", syntax.name)),
                    did_you_mean(syntax.name, pmu_names,
                                 fmt::format("load its driver, or use one of {}",
                                             fmt::join(pmu_names, ", "))));

    for (const LibpfmEvent& event : libpfm_events()) {
        if (!vendor_names.contains(event.name))
            names.push_back(event.name);
    }
    throw fail(syntax.name, fmt::format("no event is named \"{}\"", syntax.name),
               did_you_mean(syntax.name, names, "see `perfx list`"));
}

const Tracefs& EventParser::tracefs() {
    return tracefs_ ? *tracefs_ : tracefs_.emplace();
}

}  // namespace perfx
