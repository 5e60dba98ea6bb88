// SPDX-License-Identifier: GPL-2.0
// perf's event grammar, with no knowledge of the machine:
//
//   list  = item { "," item }
//   item  = event | [name] "{" event { "," event } "}" [":" modifiers]
//   event = word { ":" word } [ "/" terms "/" ] [[":"] modifiers]
//         | "mem:" address ["/" length] [":" access] [ "/" terms "/" ] [[":"] modifiers]
//   terms = [ word ["=" value] { "," word ["=" value] } ]
//
// Every piece is a view into the parsed text, which is how an error finds its column.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

struct TermSyntax {
    std::string_view name;
    std::optional<std::string_view> value;
};

struct BreakpointSyntax {
    std::string_view address;
    std::string_view length;
    std::string_view access;
};

struct EventSyntax {
    std::string_view text;
    // With its colons, as in "sched:sched_switch".
    std::string_view name;
    std::optional<BreakpointSyntax> breakpoint;
    std::optional<std::vector<TermSyntax>> terms;
    std::string_view modifiers;
};

struct GroupSyntax {
    std::vector<EventSyntax> events;
    bool braced = false;
    std::string_view modifiers;
};

inline constexpr std::string_view modifier_letters = "ukhIGHpPSDWebR";
inline constexpr const char* modifier_hint =
    "the usual ones are u (user), k (kernel) and p (precise)";

std::vector<GroupSyntax> parse_event_syntax(std::string_view text);

// The terms of a sysfs alias, such as "event=0x3c,umask=1".
std::vector<TermSyntax> parse_term_syntax(std::string_view text);

// `message`, then `text` with carets under `piece`, if that is a part of it.
std::string point_at(std::string_view text, std::string_view piece, std::string_view message);

}  // namespace perfx
