// SPDX-License-Identifier: GPL-2.0
#include "live/events/event_syntax.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"

namespace perfx {
namespace {

EventSyntax only_event(std::string_view text) {
    return parse_event_syntax(text).at(0).events.at(0);
}

std::string error_of(std::string_view text) {
    try {
        parse_event_syntax(text);
    } catch (const UsageError& error) {
        return error.what();
    }
    return "accepted";
}

TEST(EventSyntax, CommasInsideTermsAndGroupsDoNotSplit) {
    const auto groups = parse_event_syntax("cpu/event=1,edge/k, g{a:u,b}:W,c,");
    ASSERT_EQ(groups.size(), 3U);
    EXPECT_EQ(groups[0].events[0].text, "cpu/event=1,edge/k");
    EXPECT_EQ(groups[0].events[0].terms->at(1).name, "edge");
    EXPECT_EQ(groups[0].events[0].modifiers, "k");
    EXPECT_EQ(groups[1].events.size(), 2U);
    EXPECT_EQ(groups[1].modifiers, "W");
    EXPECT_EQ(groups[2].events[0].name, "c");
}

TEST(EventSyntax, TheLastColonStartsModifiersOnlyIfTheyFollow) {
    EXPECT_EQ(only_event("sched:sched_switch").name, "sched:sched_switch");
    EXPECT_EQ(only_event("sched:sched_switch:k").name, "sched:sched_switch");
    EXPECT_EQ(only_event("cycles:upp").modifiers, "upp");
}

TEST(EventSyntax, BreakpointsShareTheirPunctuation) {
    const EventSyntax event = only_event("mem:0x10/8:rw/name='a,b'/u");
    EXPECT_EQ(event.breakpoint->address, "0x10");
    EXPECT_EQ(event.breakpoint->length, "8");
    EXPECT_EQ(event.breakpoint->access, "rw");
    EXPECT_EQ(event.terms->at(0).value, "a,b");
    EXPECT_EQ(event.modifiers, "u");
    EXPECT_EQ(only_event("mem:16:k").modifiers, "k");
}

TEST(EventSyntax, ErrorsPointAtTheFault) {
    EXPECT_EQ(error_of("{a,b"), "this group has no closing '}'\n    {a,b\n        ^");
    EXPECT_EQ(error_of("cpu/a=/"), "expected a value\n    cpu/a=/\n          ^");
    EXPECT_EQ(error_of("cpu//kz"), "unknown modifier\n    cpu//kz\n          ^");
    EXPECT_EQ(error_of("a b"), "expected a comma between events\n    a b\n      ^");
}

RC_GTEST_PROP(EventSyntax, AnyTextIsParsedOrRefusedWithACaret, ()) {
    const std::vector<std::string> pieces{"a", "mem:", "0x1", "k", "w", ",", ":",
                                          "/", "{",    "}",   "=", "'", " "};
    std::string text;
    for (int i = *rc::gen::inRange(0, 12); i > 0; i--)
        text += *rc::gen::elementOf(pieces);
    const std::string outcome = error_of(text);
    RC_ASSERT(outcome == "accepted" || outcome.ends_with("^"));
}

}  // namespace
}  // namespace perfx
