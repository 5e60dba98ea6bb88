// SPDX-License-Identifier: GPL-2.0
#include "screen/browser.h"

#include <gmock/gmock.h>
#include <poll.h>

namespace perfx {
namespace {

using testing::HasSubstr;

std::string screen_of(Browser& browser) {
    std::string text;
    for (const ScreenLine& line : browser.draw(60, 8))
        text += (line.look == ScreenLine::Look::selected ? ">" : "") + line.text + "\n";
    return text;
}

void wait_for_the_page(Browser& browser) {
    pollfd wakeup = {browser.wakeup_fd(), POLLIN, 0};
    ASSERT_EQ(poll(&wakeup, 1, 60'000), 1);
    browser.poll();
}

TEST(Browser, LongWorkShowsItsProgressAndEndsAtEscape) {
    std::atomic<bool> has_ended = false;
    const auto endless = [&](const std::string&) -> BrowserPage {
        Progress progress(true, "counting", 2);
        progress.advance(1);
        try {
            for (;; std::this_thread::yield()) {
                progress.advance(0);
                ProgressWatch::throw_if_cancelled();
            }
        } catch (const Cancelled&) {
            has_ended = true;
            throw;
        }
    };
    Browser browser(
        [&] {
            BrowserPage page = text_page("first", {"one", "two"});
            page.actions = [&](const Table*, std::optional<size_t>) {
                return std::vector<PageAction>{{'x', "Work", endless}};
            };
            return page;
        },
        "", false);
    wait_for_the_page(browser);
    browser.press('x');
    while (screen_of(browser).find("counting: 50%") == std::string::npos)
        poll(nullptr, 0, 10);
    browser.press(TerminalView::down);
    EXPECT_THAT(screen_of(browser), HasSubstr(">two"));
    browser.press(TerminalView::escape);
    while (!has_ended)
        std::this_thread::yield();
    EXPECT_FALSE(browser.is_busy());
    EXPECT_FALSE(browser.wants_to_quit());
    EXPECT_THAT(screen_of(browser), HasSubstr("first"));
}

TEST(Browser, TheCursorFollowsItsRowFromOneIntervalToTheNext) {
    std::vector<std::string> rows = {"a", "b", "c"};
    Browser browser([&] { return text_page("live", rows); }, "", true);
    browser.refresh();
    wait_for_the_page(browser);
    browser.press(TerminalView::down);
    EXPECT_THAT(screen_of(browser), HasSubstr("a\n>b\nc"));
    rows = {"c", "d", "a", "b"};
    browser.refresh();
    wait_for_the_page(browser);
    EXPECT_THAT(screen_of(browser), HasSubstr("d\na\n>b"));
}

}  // namespace
}  // namespace perfx
