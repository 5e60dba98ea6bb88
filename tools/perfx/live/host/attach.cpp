// SPDX-License-Identifier: GPL-2.0
#include "live/host/attach.h"

#include <algorithm>
#include <fmt/core.h>
#include <future>
#include <sys/ptrace.h>
#include <thread>

#include "base/text.h"
#include "live/host/workload.h"

namespace perfx {
namespace {

std::set<int> watched_threads(const TargetRequest& request) {
    std::set<int> threads(request.threads.begin(), request.threads.end());
    for (const int pid : request.processes)
        std::ranges::copy(threads_of(pid), std::inserter(threads, threads.end()));
    return threads;
}

// While it lives, a thread of the processes that starts another is held up, and so is the new one.
// The tracer is a thread of its own, because its exit lets go of all tracees without interrupting
// them, where PTRACE_DETACH would first have to stop each.
class BirthControl {
public:
    explicit BirthControl(const TargetRequest& request) {
        std::future<bool> is_tracing = is_tracing_.get_future();
        tracer_ = std::jthread([this, &request, ends = ends_.get_future()] {
            is_tracing_.set_value(seize_all(request));
            ends.wait();
        });
        works_ = is_tracing.get();
    }
    BirthControl(const BirthControl&) = delete;
    BirthControl& operator=(const BirthControl&) = delete;
    ~BirthControl() { ends_.set_value(); }

    bool works() const { return works_; }

private:
    static bool seize_all(const TargetRequest& request) {
        std::set<int> tried;
        bool has_any = false;
        for (bool has_more = true; has_more;) {
            has_more = false;
            for (const int thread : watched_threads(request)) {
                if (tried.insert(thread).second &&
                    ptrace(PTRACE_SEIZE, thread, nullptr, PTRACE_O_TRACECLONE) == 0)
                    has_any = has_more = true;
            }
        }
        return has_any;
    }

    std::promise<bool> is_tracing_;
    std::promise<void> ends_;
    std::jthread tracer_;
    bool works_ = false;
};

// Returns how many threads were born meanwhile.
size_t open_on_present_threads(const TargetRequest& request, Target& target,
                               const std::function<void()>& open) {
    // With none left, the old list lets `open` say that they have exited.
    const std::set<int> before = watched_threads(request);
    if (!before.empty())
        target.threads.assign(before.begin(), before.end());
    open();
    // A new thread inherits early in its creation, and is listed only at the end of that.
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return static_cast<size_t>(std::ranges::count_if(
        watched_threads(request), [&](int thread) { return !before.contains(thread); }));
}

}  // namespace

std::optional<std::string> attach(const TargetRequest& request, Target& target,
                                  const std::function<void()>& open) {
    if (request.processes.empty() || !target.inherit) {
        open();
        return std::nullopt;
    }
    size_t born = open_on_present_threads(request, target, open);
    if (born == 0)
        return std::nullopt;

    // Each thread can start one more before it is held up, and so spoil one more attempt.
    const BirthControl control(request);
    for (int attempts = control.works() ? 32 : 4; born > 0 && attempts > 0; attempts--)
        born = open_on_present_threads(request, target, open);
    if (born == 0)
        return std::nullopt;
    return fmt::format(
        "up to {} that started while the events were being opened may not be measured{}",
        counted(born, "thread"),
        control.works() ? "" : "; to prevent that, perfx must be allowed to ptrace the process");
}

}  // namespace perfx
