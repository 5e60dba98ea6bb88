// SPDX-License-Identifier: GPL-2.0
#include "live/stat/call_changes.h"

#include <cmath>
#include <gmock/gmock.h>

#include "live/stat/call_gate.h"

namespace perfx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Verdict = CallChange::Verdict;

// `error` is the standard error, in the figure's unit.
CallFigure measured(double per_call, double error = 0, size_t runs = 1) {
    return {.event = "cycles",
            .irq = "7",
            .handler = "eth0",
            .scope = "hard",
            .backend = "kernel",
            .calls = 10,
            .per_call = per_call,
            .error_percent = error == 0 ? 0 : 100 * error / per_call,
            .runs = runs,
            .fixed = 50};
}

CallFigure of_source(const char* irq, const char* handler, double per_call = 1) {
    CallFigure figure = measured(per_call);
    figure.irq = irq;
    figure.handler = handler;
    return figure;
}

CallChanges compared(const std::vector<CallFigure>& before, const std::vector<CallFigure>& now,
                     std::optional<double> limit = {}) {
    CallChanges changes = compare_calls({"f", before}, now);
    changes.limit = limit;
    return changes;
}

CallChange change_of(const CallFigure& before, const CallFigure& now) {
    return compared({before}, {now}).rows.at(0);
}

// The baseline's figure for each row, or 0.
std::vector<double> partners(const std::vector<CallFigure>& before,
                             const std::vector<CallFigure>& now) {
    std::vector<double> figures;
    for (const CallChange& row : compared(before, now).rows)
        figures.push_back(row.before.value_or(CallFigure()).per_call.value_or(0));
    return figures;
}

TEST(CallChanges, TheErrorIsWelchs) {
    // The variances 9 and 16 give 25^2 / (81/4 + 256/4) = 7.4 degrees of freedom, and t = 2.365.
    const CallChange change = change_of(measured(200, 3, 5), measured(212, 4, 5));
    EXPECT_DOUBLE_EQ(change.percent.value(), 6);
    EXPECT_NEAR(change.error.value(), 2.365 * 5 / 2, 1e-9);
    EXPECT_EQ(change.verdict, Verdict::higher);
    EXPECT_EQ(change_of(measured(200, 3, 5), measured(211, 4, 5)).verdict, Verdict::same);
    EXPECT_EQ(change_of(measured(200, 3, 5), measured(188, 4, 5)).verdict, Verdict::lower);
    // For 30 degrees of freedom, t is 2.042.
    EXPECT_NEAR(change_of(measured(100, 1, 16), measured(100, 1, 16)).error.value(),
                2.042 * std::sqrt(2), 1e-3);
}

TEST(CallChanges, OneRunSpreadsAsTheOtherSidesRunsDo) {
    // Three runs with a standard error of 1 have a variance of 3 each, and t = 4.303.
    EXPECT_NEAR(change_of(measured(100), measured(120, 1, 3)).error.value(), 4.303 * 2, 1e-9);
    EXPECT_NEAR(change_of(measured(100, 1, 3), measured(120)).error.value(), 4.303 * 2, 1e-9);
    EXPECT_FALSE(change_of(measured(100), measured(120)).error);
    EXPECT_EQ(change_of(measured(100), measured(120)).verdict, Verdict::unknown);
}

TEST(CallChanges, TheLimitItselfAndRoundingPass) {
    EXPECT_FALSE(change_of(measured(1.1), measured(1.21)).fails(10));
    EXPECT_TRUE(change_of(measured(1.1), measured(1.22)).fails(10));
    EXPECT_FALSE(change_of(measured(0.01), measured(0.016)).fails(0));
    EXPECT_FALSE(change_of(measured(100), measured(50)).fails(0));
    EXPECT_TRUE(change_of(measured(100, 0, 3), measured(101, 0, 3)).fails(0));
}

TEST(CallChanges, ARiseFromNothingIsAboveAnyLimit) {
    const CallChange change = change_of(measured(0), measured(3));
    EXPECT_FALSE(change.percent);
    EXPECT_TRUE(change.fails(1000));
    EXPECT_FALSE(change_of(measured(0), measured(0)).fails(0));
}

TEST(CallChanges, RowsPairByNameWhateverTheirNumbers) {
    EXPECT_THAT(partners({of_source("7", "a", 1), of_source("8", "b", 2)},
                         {of_source("7", "b"), of_source("8", "c"), of_source("9", "a")}),
                ElementsAre(2, 0, 1));
    EXPECT_THAT(partners({of_source("7-8", "a+b")}, {of_source("3+9", "b+a")}), ElementsAre(1));
    EXPECT_THAT(partners({of_source("all+LOC", "all")}, {of_source("all+RES", "all")}),
                ElementsAre(0));
    for (const auto part : {&CallFigure::event, &CallFigure::scope, &CallFigure::cpu}) {
        CallFigure other = measured(1);
        other.*part = "1";
        EXPECT_THAT(partners({measured(1)}, {other}), ElementsAre(0));
    }
}

TEST(CallChanges, NamesakesPairInOrderOrElseByNumber) {
    const std::vector before = {of_source("1", "i8042", 1), of_source("12", "i8042", 2)};
    EXPECT_THAT(partners(before, {of_source("12", "i8042"), of_source("13", "i8042")}),
                ElementsAre(1, 2));
    EXPECT_THAT(partners(before, {of_source("12", "i8042")}), ElementsAre(2));
    EXPECT_THAT(partners(before, {of_source("13", "i8042")}), ElementsAre(0));
}

TEST(CallGate, NamesOnlyTheRowsThatRose) {
    const std::vector before = {of_source("1", "a", 100), of_source("2", "b", 100)};
    const std::vector now = {of_source("1", "a", 104), of_source("2", "b", 106)};
    EXPECT_EQ(gate_failure(compared(before, now, 5)),
              "--fail-above 5% failed: the count per call rose for cycles in b (+6.00%)");
    EXPECT_FALSE(gate_failure(compared(before, now, 6)));
    EXPECT_FALSE(gate_failure(compared(before, now)));
}

TEST(CallGate, ARiseWithinTheNoisePassesWithARemark) {
    const CallChanges changes = compared({measured(200, 3, 5)}, {measured(210, 4, 5)}, 2);
    EXPECT_FALSE(gate_failure(changes));
    EXPECT_THAT(remarks_on(changes), ElementsAre(HasSubstr("cycles in eth0 (+5.00% +- 5.91%)")));
}

TEST(CallGate, FailsIfItSawNothing) {
    CallFigure quiet = measured(1);
    quiet.calls = 0;
    quiet.per_call.reset();
    EXPECT_THAT(gate_failure(compared({measured(1)}, {quiet}, 5)).value(),
                HasSubstr("no interrupts"));
    EXPECT_THAT(gate_failure(compared({measured(1)}, {}, 5)).value(), HasSubstr("no interrupts"));

    const CallChanges strangers = compared({measured(1)}, {of_source("7", "b")}, 5);
    EXPECT_THAT(gate_failure(strangers).value(), HasSubstr("no row has a figure both"));
    EXPECT_THAT(remarks_on(strangers),
                ElementsAre(HasSubstr("only this run has a figure: cycles in b"),
                            HasSubstr("only the baseline has a figure: cycles in eth0")));
}

TEST(CallGate, ABaselineThatHasTheMeasuringInItIsPointedOut) {
    CallFigure old = measured(100);
    old.fixed.reset();
    EXPECT_THAT(remarks_on(compared({old}, {measured(100)})),
                ElementsAre(HasSubstr("include the measuring's part")));
}

}  // namespace
}  // namespace perfx
