// SPDX-License-Identifier: GPL-2.0
// The options with which `stat`, `record` and `irqtop` say what to measure.
#pragma once

#include "cmd/options.h"
#include "live/host/target.h"
#include "live/irq/handler_choice.h"

namespace perfx {

// -a, -C, -p, -t and -i. They refer to `target`.
std::vector<Option> target_options(TargetRequest& target);
// --backend. It refers to `irqs`.
Option backend_option(std::string_view help, HandlerRequest& irqs);

// After parsing, settles what overrides what, and what no option means. Adds to `notes` what the
// user should know about that.
void settle_target(TargetRequest& target, const HandlerRequest& irqs,
                   std::vector<std::string>& notes);
// With -G, before settle_target(): a cgroup's tasks are measured on whole CPUs.
void settle_cgroups(TargetRequest& target, const HandlerRequest& irqs);

// --slower-than, which stores nanoseconds.
Option slower_than_option(std::string_view help, uint64_t& time);

}  // namespace perfx
