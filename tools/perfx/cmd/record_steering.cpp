// SPDX-License-Identifier: GPL-2.0
#include "cmd/record_steering.h"

#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/terminal.h"

namespace perfx {

SteeredRecorder::SteeredRecorder(const RecordConfig& config, Recorder& recorder,
                                 RecordOutput& output, Signals& signals, ControlChannel* control,
                                 LiveReader* reader,
                                 std::function<void(const std::vector<Error>&)> tell)
    : config_(config),
      recorder_(recorder),
      output_(output),
      signals_(signals),
      control_(control),
      reader_(reader),
      tell_(std::move(tell)) {}

void SteeredRecorder::enable() {
    if (reader_ != nullptr)
        reader_->start();
    recorder_.enable();
    switched_ = Clock::now();
    opening_size_ = recorder_.file_size();
}

std::vector<int> SteeredRecorder::wakeup_fds() const {
    std::vector<int> fds = recorder_.wakeup_fds();
    if (!recorder_.is_running())
        return fds;
    if (control_ != nullptr)
        fds.push_back(control_->wakeup_fd());
    if (reader_ != nullptr)
        std::ranges::copy(reader_->wakeup_fds(), std::back_inserter(fds));
    return fds;
}

void SteeredRecorder::drain() {
    // A benchmark waits for its answer, so that comes first.
    if (control_ != nullptr && recorder_.is_running())
        control_->take([&](std::string_view command) { obey(command); });
    recorder_.drain();
    if (!recorder_.is_running())
        return;
    if (reader_ != nullptr)
        reader_->poll();
    if (is_full() || !is_switch_due())
        return;
    switched_ = Clock::now();
    recorder_.switch_files([&] { start_next_file(); });
    // Otherwise the run would keep the memory of its busiest file.
    malloc_trim(0);
    opening_size_ = recorder_.file_size();
    tell_(recorder_.take_warnings());
}

void SteeredRecorder::obey(std::string_view command) {
    if (command == "enable" || command == "disable") {
        recorder_.set_sampling(command == "enable");
        if (!config_.quiet)
            write_all(STDERR_FILENO, fmt::format("Events {}d\n", command));
    } else if (command == "stop") {
        is_stopped_ = true;
    } else if (command != "ping") {
        tell_({Error(fmt::format("--control does not know \"{}\"", printable(command)),
                     "send enable, disable, stop or ping")});
    }
}

bool SteeredRecorder::is_switch_due() {
    if (!config_.switching)
        return false;
    const auto& [at_signal, time, size] = *config_.switching;
    return (signals_.take_sigusr2() && at_signal) || (time && Clock::now() >= switched_ + *time) ||
           (size && recorder_.file_size() >= std::max(*size, 2 * opening_size_));
}

void SteeredRecorder::put_away() {
    if (const auto change = output_.find_again())
        write_all(STDERR_FILENO, complaint(change->what(), change->hint()));
    if (!config_.stamps_names || !output_.stamp_name() || !config_.most_files)
        return;
    if (struct stat status{}; lstat(output_.name().c_str(), &status) == 0)
        files_.emplace_back(output_.name(), status);
    for (; files_.size() > *config_.most_files; files_.pop_front()) {
        // Another program may have taken it away, or put another in its place. Inodes are reused.
        const auto& [name, then] = files_.front();
        if (struct stat now{}; lstat(name.c_str(), &now) == 0 && is_same_file(now, then) &&
                               nanoseconds_of(now.st_mtim) == nanoseconds_of(then.st_mtim))
            unlink(name.c_str());
    }
}

void SteeredRecorder::start_next_file() {
    put_away();
    const uint64_t samples = recorder_.tally().samples;
    if (reader_ == nullptr && !config_.quiet)
        write_all(STDERR_FILENO,
                  fmt::format("[ perfx record: Dump {} ({}) ]\n", printable(output_.name()),
                              counted(samples - earlier_samples_, "sample")));
    earlier_samples_ = samples;
    Fd file = output_.start_again();
    if (reader_ != nullptr)
        reader_->take_file(std::move(file));
}

}  // namespace perfx
