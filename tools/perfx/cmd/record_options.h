// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "cmd/event_options.h"
#include "recorder/record_config.h"

namespace perfx {

// Returns the options of `record`. They refer to `config` and to `events`.
std::vector<Option> record_options(RecordConfig& config, EventOptions& events);
// Checks the options against each other, and completes `config`. `operands` is the workload.
void finish_record_options(Arguments operands, EventOptions& events, RecordConfig& config);

Usage record_usage(std::string_view command);

// Records as `config` says, and returns the exit status.
int record(RecordConfig config);

}  // namespace perfx
