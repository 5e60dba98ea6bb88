// SPDX-License-Identifier: GPL-2.0
#include "screen/page_loader.h"

#include <csignal>
#include <sys/eventfd.h>

#include "base/error.h"

namespace perfx {
namespace {

PageLoader::Outcome outcome_of(const MakePage& make) try {
    return {make(), {}};
} catch (const Cancelled&) {
    return {};
} catch (const Error& error) {
    return {std::nullopt, error.what() + (error.hint().empty() ? "" : ": " + error.hint())};
} catch (const std::bad_alloc&) {
    return {std::nullopt, "out of memory"};
} catch (const std::exception& error) {
    return {std::nullopt, error.what()};
}

}  // namespace

PageLoader::PageLoader() : wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!wakeup_)
        throw_if_out_of_descriptors(errno);
    thread_ = std::thread([this] { run(); });
}

PageLoader::~PageLoader() {
    cancel();
    {
        const std::lock_guard lock(mutex_);
        is_ending_ = true;
    }
    has_work_.notify_one();
    thread_.join();
}

void PageLoader::start(MakePage make) {
    cancel();
    is_busy_ = true;
    {
        const std::lock_guard lock(mutex_);
        next_ = std::move(make);
    }
    has_work_.notify_one();
}

void PageLoader::cancel() {
    const std::lock_guard lock(mutex_);
    is_busy_ = false;
    ticket_++;
    next_ = nullptr;
    outcome_.reset();
    watch_.set_cancelled(true);
}

std::optional<PageLoader::Outcome> PageLoader::take() {
    eventfd_t ignored = 0;
    eventfd_read(wakeup_.get(), &ignored);
    const std::lock_guard lock(mutex_);
    is_busy_ = is_busy_ && !outcome_;
    return std::exchange(outcome_, std::nullopt);
}

void PageLoader::run() {
    // A new size and a suspension are for the screen's thread.
    sigset_t of_the_terminal;
    sigemptyset(&of_the_terminal);
    sigaddset(&of_the_terminal, SIGWINCH);
    sigaddset(&of_the_terminal, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &of_the_terminal, nullptr);

    for (std::unique_lock lock(mutex_);;) {
        has_work_.wait(lock, [&] { return next_ || is_ending_; });
        if (is_ending_)
            return;
        const MakePage make = std::exchange(next_, nullptr);
        const uint64_t ticket = ticket_;
        watch_.set_cancelled(false);
        watch_.set_line({});
        lock.unlock();
        Outcome outcome = outcome_of(make);
        lock.lock();
        if (ticket != ticket_)
            continue;
        outcome_ = std::move(outcome);
        eventfd_write(wakeup_.get(), 1);
    }
}

}  // namespace perfx
