// SPDX-License-Identifier: GPL-2.0
#include "live/stat/baseline_file.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/error.h"

namespace perfx {
namespace {

std::string count_line(std::string_view more, std::string_view irq = "7", int runtime = 9) {
    return fmt::format(R"({{"counter-value" : "1.0", "event" : "cycles", "event-runtime" : {}, )"
                       R"("irq" : "{}", "handler" : "a\u001b", "backend" : "kernel", )"
                       R"("scope" : "hard", {}}})"
                       "\n",
                       runtime, irq, more);
}

std::vector<double> figures_read(const std::string& text) {
    std::vector<double> figures;
    for (const CallFigure& row : parse_stat_baseline("f", text).rows)
        figures.push_back(row.per_call.value_or(-1));
    return figures;
}

std::string refusal_of(const std::string& text) {
    try {
        parse_stat_baseline("f", text);
    } catch (const Error& error) {
        return error.what();
    }
    return "accepted";
}

TEST(BaselineFile, TakesTheCountsOutOfACapturedStderr) {
    const StatBaseline baseline = parse_stat_baseline(
        "f", "warning {\n\n{\"note\" : \"x\"}\n{50%} done" +
                 count_line(R"("per-call" : 2.5, "per-call-variance" : 3, "per-call-runs" : 4, )"
                            R"("fixed" : 6)") +
                 "{\"histogram\" : \"cycles\", \"irq\" : \"7\"}\n{\"cost\" : \"perfx\"}\n[1]");
    ASSERT_EQ(baseline.rows.size(), 1U);
    const CallFigure& row = baseline.rows[0];
    EXPECT_EQ(row.per_call, 2.5);
    EXPECT_EQ(row.error_percent, 3);
    EXPECT_EQ(row.runs, 4U);
    EXPECT_EQ(row.fixed, 6);
    EXPECT_EQ(row.handler, "a\\x1b");
}

TEST(BaselineFile, TheTotalsErrorIsNotTakenForThatOfACall) {
    const CallFigure row =
        parse_stat_baseline("f", count_line(R"("per-call" : 2, "variance" : 30)")).rows.at(0);
    EXPECT_EQ(row.error_percent, 0);
    EXPECT_EQ(row.runs, 1U);
    EXPECT_FALSE(row.fixed);
}

TEST(BaselineFile, TheLastResultCountsButNamesakesStay) {
    const std::string first = count_line(R"("per-call" : 1)");
    const char* two = R"("per-call" : 2)";
    EXPECT_THAT(figures_read(first + count_line(two)), testing::ElementsAre(2));
    EXPECT_THAT(figures_read(first + count_line(two, "8", 10)), testing::ElementsAre(2));
    EXPECT_THAT(figures_read(first + count_line(two, "8")), testing::ElementsAre(1, 2));
}

TEST(BaselineFile, ARefusalHasItsOwnCause) {
    const std::string good = count_line(R"("per-call" : 1)");
    for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
             {" \n", "is empty"},
             {"PERFILE2h", "is a recording"},
             {"1,,cycles\n", "no counts in JSON"},
             {R"({"counter-value" : "1", "event" : "cycles"})", "without -I"},
             {count_line(R"("per-call" : 1, "interval" : 1)"), "--interval-print"},
             {count_line(R"("per-call" : null, "calls" : 0)"), "no interrupts"},
             {count_line(R"("per-call" : null, "calls" : 3)"), "has interrupts, but no event"},
             {good + good.substr(0, 50), "not a whole JSON object"},
             {count_line(R"("per-call" : "1")"), "\"per-call\" is not a number"},
             {count_line(R"("per-call" : 1e300)"), "out of range"},
             {count_line(R"("per-call" : 1, "per-call-variance" : -1)"), "out of range"},
             {count_line(R"("per-call" : 1, "cpu" : 0)"), "\"cpu\" is not a text"}})
        EXPECT_THAT(refusal_of(text), testing::HasSubstr(cause));
}

}  // namespace
}  // namespace perfx
