// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cmd/commands.h"
#include "cmd/event_options.h"
#include "recorder/record_config.h"

namespace perfx {

class LiveReader;

// Returns the options of `record`. They refer to `config` and to `events`.
std::vector<Option> record_options(RecordConfig& config, EventOptions& events);
void configure_record(PerfConfig& settings, RecordConfig& config);
// Checks the options against each other, and completes `config`. `operands` is the workload.
void finish_record_options(Arguments operands, EventOptions& events, RecordConfig& config);

Usage record_usage(std::string_view command);

// Records as `config` says, and returns the exit status.
int record(RecordConfig config, LiveReader* reader = nullptr);

// `record` itself, and the base of `mem record`. `top` runs either in its own way.
class RecordingCommand : public Command {
public:
    Usage usage() const override { return record_usage("record"); }
    std::vector<Option> options() override { return record_options(config_, events_); }
    void configure(PerfConfig& settings) override { configure_record(settings, config_); }
    int run(const Arguments& operands) override {
        finish(operands);
        return record(std::move(config_));
    }

    // Completes config() from the options and the workload.
    virtual void finish(const Arguments& operands) {
        finish_record_options(operands, events_, config_);
    }
    RecordConfig& config() { return config_; }

protected:
    RecordConfig config_;
    EventOptions events_;
};

std::unique_ptr<RecordingCommand> make_memory_recording();

}  // namespace perfx
