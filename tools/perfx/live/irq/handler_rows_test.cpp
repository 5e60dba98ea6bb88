// SPDX-License-Identifier: GPL-2.0
#include "live/irq/handler_rows.h"

#include <gtest/gtest.h>

namespace perfx {
namespace {

TEST(HandlerRows, AfterLossesTheRowAgreesWithItsCpusAndItsClaims) {
    // On CPU 0 a tenth of the calls was seen, at 130 each of which 30 was the measuring.
    const std::vector<HandlerCount> counts = {{.cpu = 0,
                                               .source = 5,
                                               .calls = 1000,
                                               .missed = 900,
                                               .answered = 100,
                                               .claimed = 100,
                                               .value = 13'000,
                                               .not_own = {3000, 300, 0}},
                                              {.cpu = 1, .source = 5, .calls = 500, .missed = 500}};
    const HandlerRow row = make_handler_rows(counts, {Event()}).at(0);
    const HandlerRow::Figure& time = row.figures.at(0);
    EXPECT_EQ(std::tuple(row.calls, row.claimed), std::tuple(1500U, 1500U));
    EXPECT_EQ(std::tuple(time.total, time.raw_total, time.fixed, time.fixed_error),
              std::tuple(150'000, 195'000, 30, 3));
    EXPECT_EQ(std::tuple(row.cpus.at(0).value, row.cpus.at(1).value), std::tuple(100'000, 50'000));
    EXPECT_FALSE(time.is_too_short());
}

TEST(HandlerRows, StolenTimeAndTheMeasuringAreNotTheHandlers) {
    const std::vector<HandlerCount> counts = {{.cpu = 0,
                                               .source = 5,
                                               .calls = 10,
                                               .value = 11'000'650,
                                               .not_own = {600, 100, 11'000'000}}};
    const HandlerRow::Figure time = make_handler_rows(counts, {Event()}).at(0).figures.at(0);
    EXPECT_EQ(std::tuple(time.mean(), time.stolen), std::tuple(5, 11'000'000U));
    EXPECT_TRUE(time.is_too_short());
}

}  // namespace
}  // namespace perfx
