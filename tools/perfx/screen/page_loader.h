// SPDX-License-Identifier: GPL-2.0
// Makes the browser's pages on a thread of its own, so that the screen goes on answering.
#pragma once

#include <condition_variable>
#include <thread>

#include "base/file.h"
#include "base/progress.h"
#include "screen/browser_page.h"

namespace perfx {

class PageLoader {
public:
    struct Outcome {
        std::optional<BrowserPage> page;
        // Otherwise, why not.
        std::string failure;
    };

    PageLoader();
    // Waits for the work that cannot be cancelled.
    ~PageLoader();

    // Each of these gives up the page that is being made.
    void start(MakePage make);
    void cancel();

    // From start() until take() has given its outcome.
    bool is_busy() const { return is_busy_; }
    std::string progress() const { return watch_.line(); }
    // It is readable when take() may have something.
    int wakeup_fd() const { return wakeup_.get(); }
    std::optional<Outcome> take();

private:
    void run();

    ProgressWatch watch_;
    const Fd wakeup_;
    bool is_busy_ = false;

    // This guards what follows.
    std::mutex mutex_;
    std::condition_variable has_work_;
    MakePage next_;
    // It changes whenever the work under way is no longer wanted.
    uint64_t ticket_ = 0;
    std::optional<Outcome> outcome_;
    bool is_ending_ = false;

    std::thread thread_;
};

}  // namespace perfx
