// SPDX-License-Identifier: GPL-2.0
// What happens to a recording from outside while it runs: the commands of --control, the switches
// to a new file, and the screen of `top`.
#pragma once

#include <deque>
#include <sys/stat.h>

#include "live/host/control.h"
#include "live/host/signals.h"
#include "recorder/recorder.h"

namespace perfx {

// Reads each file of a recording as soon as it is complete, in place of the user.
class LiveReader {
public:
    virtual ~LiveReader() = default;

    // Nothing can refuse the run any more.
    virtual void start() = 0;
    virtual void take_note(std::string note) = 0;
    virtual void take_file(Fd file) = 0;
    // Call poll() whenever one of these is readable, and now and then.
    virtual std::vector<int> wakeup_fds() const = 0;
    virtual void poll() = 0;
    virtual bool has_had_enough() const = 0;
    // `last_file` is of the time since the last switch, which is `lasted`.
    virtual void finish(Fd last_file, std::chrono::milliseconds lasted) = 0;
};

class SteeredRecorder : public Measurement {
public:
    // `control` and `reader` may be null. `tell` takes what the user should know.
    SteeredRecorder(const RecordConfig& config, Recorder& recorder, RecordOutput& output,
                    Signals& signals, ControlChannel* control, LiveReader* reader,
                    std::function<void(const std::vector<Error>&)> tell);

    void enable() override;
    void started() override { recorder_.started(); }
    void disable() override { recorder_.disable(); }
    std::vector<int> wakeup_fds() const override;
    std::optional<std::chrono::nanoseconds> poll_timeout() const override {
        return recorder_.poll_timeout();
    }
    void drain() override;
    bool is_full() const override { return was_stopped() || recorder_.is_full(); }

    // By --control or by the reader.
    bool was_stopped() const {
        return is_stopped_ || (reader_ != nullptr && reader_->has_had_enough());
    }
    // Gives a complete file its last name, and removes those that are too many.
    void put_away();
    // The samples of the files that have been switched from.
    uint64_t earlier_samples() const { return earlier_samples_; }
    std::chrono::milliseconds since_switch() const {
        return std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - switched_);
    }

private:
    using Clock = std::chrono::steady_clock;

    void obey(std::string_view command);
    bool is_switch_due();
    void start_next_file();

    const RecordConfig& config_;
    Recorder& recorder_;
    RecordOutput& output_;
    Signals& signals_;
    ControlChannel* const control_;
    LiveReader* const reader_;
    const std::function<void(const std::vector<Error>&)> tell_;
    Clock::time_point switched_;
    // The size of a new file's opening records, which a switch cannot bring it below.
    uint64_t opening_size_ = 0;
    uint64_t earlier_samples_ = 0;
    std::deque<std::pair<std::string, struct stat>> files_;
    bool is_stopped_ = false;
};

}  // namespace perfx
