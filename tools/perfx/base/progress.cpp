// SPDX-License-Identifier: GPL-2.0
#include "base/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/file.h"

namespace perfx {

using namespace std::chrono_literals;

Progress::Progress(bool wanted, std::string_view activity, uint64_t total)
    : wanted_(wanted), activity_(activity), total_(total), due_(Clock::now() + 500ms) {}

Progress::~Progress() {
    if (shown_)
        write_all(STDERR_FILENO, "\r\033[K");
}

void Progress::advance(uint64_t amount) {
    if (!wanted_)
        return;
    const uint64_t done = done_ += amount;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || Clock::now() < due_)
        return;
    due_ = Clock::now() + 100ms;
    shown_ = true;
    const std::string share = total_ > 0 ? fmt::format("{}%", std::min(done, total_) * 100 / total_)
                                         : fmt::format("{} MB", done / 1'000'000);
    write_all(STDERR_FILENO, fmt::format("\r{}: {}\033[K", activity_, share));
}

}  // namespace perfx
