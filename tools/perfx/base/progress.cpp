// SPDX-License-Identifier: GPL-2.0
#include "base/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/file.h"

namespace perfx {

using namespace std::chrono_literals;

namespace {

std::atomic<ProgressWatch*> present_watch = nullptr;

}  // namespace

ProgressWatch::ProgressWatch() {
    present_watch = this;
}

ProgressWatch::~ProgressWatch() {
    present_watch = nullptr;
}

std::string ProgressWatch::line() const {
    const std::lock_guard lock(mutex_);
    return line_;
}

void ProgressWatch::set_line(std::string line) {
    const std::lock_guard lock(mutex_);
    line_ = std::move(line);
}

void ProgressWatch::throw_if_cancelled() {
    if (const ProgressWatch* watch = present_watch; watch != nullptr && watch->is_cancelled_)
        throw Cancelled();
}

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
    const std::string share = total_ > 0 ? fmt::format("{}%", std::min(done, total_) * 100 / total_)
                                         : fmt::format("{} MB", done / 1'000'000);
    if (ProgressWatch* watch = present_watch)
        return watch->set_line(fmt::format("{}: {}", activity_, share));
    shown_ = true;
    write_all(STDERR_FILENO, fmt::format("\r{}: {}\033[K", activity_, share));
}

}  // namespace perfx
