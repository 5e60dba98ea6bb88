// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/stat_text.h"

#include <gmock/gmock.h>

namespace perfx {
namespace {

using testing::HasSubstr;

StatReport irq_report(const std::string& handler) {
    StatReport report;
    report.events.emplace_back().name = "cycles";
    report.rows = {{.value = 1234567,
                    .raw_value = 1234967,
                    .fixed = 400,
                    .fixed_error = 10,
                    .running_ns = 9,
                    .calls = 4}};
    report.irq.emplace();
    report.irq->selection.numbers = {7, 8, 10};
    report.irq->handlers = {{7, {handler, "b"}}, {8, {"b"}}, {10, {"c"}}};
    return report;
}

// Scripts depend on these two.
TEST(StatReport, CsvHasPerfsFieldsAndThenOurs) {
    EXPECT_EQ(
        format_csv(irq_report("a"), ","),
        "1234567,,cycles,9,100.00,,,7-8+10,a+b+c,4,kernel,308641.75,hard,0,1234967,100.00,2.50\n");
}

TEST(StatReport, JsonHasPerfsMembersAndThenOurs) {
    EXPECT_EQ(format_json(irq_report("a")),
              R"({"counter-value" : "1234567.000000", "unit" : "", "event" : "cycles", )"
              R"("event-runtime" : 9, "pcnt-running" : 100.00, "metric-value" : "0.000000", )"
              R"("metric-unit" : "", "irq" : "7-8+10", "handler" : "a+b+c", "calls" : 4, )"
              R"("backend" : "kernel", "per-call" : 308641.75, "scope" : "hard", "lost" : 0, )"
              R"("raw-value" : 1234967, "fixed" : 100.00, "fixed-error" : 2.50, )"
              R"("too-short" : false, "stolen-ns" : 0, "steal-ns" : 0})"
              "\n");
}

TEST(StatReport, ANameStaysText) {
    const StatReport report = irq_report("=a,\"\\\033[2J");
    EXPECT_THAT(format_csv(report, ","), HasSubstr(R"(,"'=a,""\\x1b[2J+b+c",)"));
    EXPECT_THAT(format_json(report), HasSubstr(R"("=a,\"\\\\x1b[2J+b+c")"));
    EXPECT_THAT(format_text(report, "", true), HasSubstr(R"((=a,"\\x1b[2J, b, c))"));
}

TEST(StatReport, TheErrorBesideTheFigurePerCallIsItsOwn) {
    StatReport report = irq_report("a");
    report.repeated = true;
    report.rows[0].standard_error = 50;
    report.rows[0].per_call_error = 1.25;
    report.rows[0].runs_with_calls = 3;
    EXPECT_THAT(format_text(report, "", true), HasSubstr("( +-  1.25% )"));
    EXPECT_THAT(format_csv(report, ","), HasSubstr(",cycles,50.00%,"));
    EXPECT_THAT(format_json(report), HasSubstr(R"("variance" : 50.00,)"));
    EXPECT_THAT(format_json(report),
                HasSubstr(R"("per-call-variance" : 1.2500, "per-call-runs" : 3)"));
}

TEST(StatReport, TextSeparatesThousands) {
    const std::string text = format_text(irq_report("a"), "'", true);
    EXPECT_THAT(text, HasSubstr(" 1'234'567      cycles"));
    EXPECT_THAT(text, HasSubstr(" 308'641.8 per interrupt"));
}

}  // namespace
}  // namespace perfx
