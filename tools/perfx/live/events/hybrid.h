// SPDX-License-Identifier: GPL-2.0
// Generic events on a machine with several kinds of core, each with a PMU of its own.
//
// Such an event names its PMU in the upper half of its config, which Linux calls the extended type.
// An event without one that follows a thread counts on the first kind of core only.
#pragma once

#include <optional>

#include "live/host/own_cpus.h"
#include "model/event.h"

namespace perfx {

bool has_extended_type(const Attr& attr);

// The same event by the PMU's own type and number, for an Arm driver that takes no extended type.
// Nothing if the PMU lacks the event.
std::optional<Attr> without_extended_type(const Attr& attr);

// The first of `events` that is the same generic event as the one at `index`, on any kind of core.
size_t first_twin(const std::vector<Event>& events, size_t index);

// Makes each generic event one figure under its plain name, for all kinds of core together.
void merge_twins(std::vector<Event>& events);

// For a trial in this thread. While it lives, the thread stays on one kind of core.
class OwnCoreKind {
public:
    OwnCoreKind();

    // Makes a generic event count on that kind.
    Attr aimed(Attr attr) const;

private:
    // 0 if all cores are alike.
    uint32_t pmu_type_ = 0;
    std::optional<CpuBinding> binding_;
};

}  // namespace perfx
