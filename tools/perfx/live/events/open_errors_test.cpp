// SPDX-License-Identifier: GPL-2.0
#include "live/events/open_errors.h"

#include <cerrno>
#include <gmock/gmock.h>

namespace perfx {
namespace {

using testing::HasSubstr;

constexpr CounterScope on_cpu{.cpu = 0};
constexpr CounterScope on_self{.thread = 0};

std::string denial(int error, CounterScope scope, const Privileges& privileges,
                   const Event& event = {}) {
    const Error explained = explain_denial(error, event, scope, privileges);
    return explained.what() + (" / " + explained.hint());
}

TEST(Denial, NamesTheParanoiaLevelThatWouldDo) {
    EXPECT_THAT(denial(EACCES, on_cpu, {.paranoid = 2}), HasSubstr("perf_event_paranoid=0"));
    EXPECT_THAT(denial(EACCES, on_self, {.paranoid = 4}),
                HasSubstr("is 4 / run as root, or allow it: sysctl kernel.perf_event_paranoid=2"));
    Event in_kernel;
    in_kernel.levels_chosen = true;
    EXPECT_THAT(denial(EACCES, on_self, {.paranoid = 2}, in_kernel), HasSubstr("paranoid=1"));
}

TEST(Denial, BlamesSeccompOnlyForWhatTheKernelWouldNotAnswer) {
    const Privileges contained{.paranoid = 2, .seccomp = true};
    EXPECT_THAT(denial(EPERM, on_self, contained), HasSubstr("seccomp"));
    EXPECT_THAT(denial(ENOSYS, on_self, contained), HasSubstr("seccomp"));
    EXPECT_THAT(denial(EACCES, on_cpu, contained), HasSubstr("paranoid"));
    EXPECT_THAT(denial(ENOSYS, on_self, {.paranoid = {}, .seccomp = true}),
                HasSubstr("CONFIG_PERF_EVENTS"));
}

TEST(Denial, DoesNotTellRootToBeRoot) {
    EXPECT_THAT(denial(EACCES, on_cpu, {.paranoid = 2, .capable = true}),
                HasSubstr("security module"));
}

}  // namespace
}  // namespace perfx
