// SPDX-License-Identifier: GPL-2.0
// What an event's terms and modifiers do to it. `text` is the whole of -e's argument, for errors.
#pragma once

#include <string_view>
#include <vector>

#include "live/events/event_syntax.h"
#include "live/events/pmu.h"
#include "model/event.h"

namespace perfx {

// In Event::settings: the period that comes with an event's name, which any other choice replaces.
inline constexpr const char* default_period_setting = "default-period";

// `pmu` supplies formats and aliases. Tracepoints, breakpoints and software events have none.
// `hybrid`: a generic event has to name its PMU.
void apply_terms(std::string_view text, const std::vector<TermSyntax>& terms, const Pmu* pmu,
                 bool hybrid, Event& event);

// The config of one of the PMU's events in sysfs. Nothing if it has no such event.
std::optional<uint64_t> config_of_alias(const Pmu& pmu, std::string_view alias);

// A group's modifiers come after a member's own, and add to them.
void apply_modifiers(std::string_view text, std::string_view letters, Event& event);

}  // namespace perfx
