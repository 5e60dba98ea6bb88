// SPDX-License-Identifier: GPL-2.0
#include "recorder/slow_samples.h"

#include <gmock/gmock.h>

namespace perfx {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

auto sample_named(const char* name) {
    return Field(&SlowSamples::Held::record, name);
}

TEST(SlowSamples, OnlyThoseOfThatCallOnThatCpuAreLetOut) {
    SlowSamples samples;
    samples.hold(5, 0, 1, {90, "of an earlier call"});
    samples.hold(5, 0, 1, {100, "first"});
    samples.hold(6, 0, 1, {110, "of a handler that interrupted it"});
    samples.hold(5, 1, 1, {120, "on another CPU"});
    EXPECT_THAT(samples.release({}), IsEmpty());

    samples.hold(5, 0, 1, {200, "last"});
    samples.hold(5, 0, 1, {201, "of a later call"});
    EXPECT_THAT(samples.release({{5, 0, 1, 100, 200}}),
                ElementsAre(sample_named("first"), sample_named("last")));
    EXPECT_THAT(samples.release({}), IsEmpty());
    EXPECT_EQ(samples.slow_calls(), 1U);
}

TEST(SlowSamples, ACallThatOnlyItsSamplesMadeSlowIsNot) {
    SlowSamples samples;
    samples.set_threshold(50, 60);
    samples.hold(5, 0, 1, {110, "of a call of 40"});
    samples.hold(5, 0, 1, {310, "of a call of 50"});
    EXPECT_THAT(samples.release({{5, 0, 1, 100, 250, 100}, {5, 0, 1, 300, 450, 110}}),
                ElementsAre(sample_named("of a call of 50")));
    EXPECT_EQ(samples.slow_calls(), 1U);
}

TEST(SlowSamples, AThreadsMayComeLateAndFromAnyCpu) {
    const int thread = source_of(SourceKind::thread, 5);
    SlowSamples samples;
    samples.hold(thread, 1, 77, {150, "after moving"});
    samples.hold(thread, 1, 78, {160, "of the line's other thread"});
    EXPECT_THAT(samples.release({{thread, 1, 77, 100, 200}}),
                ElementsAre(sample_named("after moving")));
    samples.hold(thread, 0, 77, {110, "before moving"});
    EXPECT_THAT(samples.release({}), ElementsAre(sample_named("before moving")));
}

}  // namespace
}  // namespace perfx
