// SPDX-License-Identifier: GPL-2.0
// What two recordings could both see, which is all that --baseline compares.
//
// Two recordings of one program differ for many reasons besides a change to it. One may leave out
// the kernel, have no call chains, or cover the whole machine. Each such difference becomes a limit
// on both recordings (Visibility), and an entry in the list of what is left out. One pass over each
// recording then counts the samples that the limits hide, and finds each event's rate. Names that
// only one recording has are a matter for common_names.h.
#pragma once

#include "analysis/query/event_pairs.h"
#include "analysis/session/selection.h"

namespace perfx {

// A part of the recordings that is not compared.
struct LeftOut {
    // A word for programs, such as "kernel".
    std::string what;
    // A sentence for people.
    std::string why;
    // The samples that are left out of each recording, if it is samples that are.
    std::optional<Both<uint64_t>> samples = {};
};

// "the baseline" or "this recording".
std::string_view recording_called(size_t side);

// How one recording sampled one event.
struct EventRate {
    // The mean of the periods that its samples state.
    double mean_period = 1;
    // An SPE sample states a period of 1, but stands for this many operations.
    double interval = 1;
    bool is_exact = false;
    double missing_samples = 0;

    SamplingModel model() const { return {mean_period * interval, is_exact, missing_samples}; }
};

struct ComparedEvent {
    EventPair events;
    Both<EventRate> rates;

    bool is_paired() const { return events[0] != nullptr && events[1] != nullptr; }
};

struct CommonView {
    Both<const Session*> sessions;
    // The user's selection, within what both could see.
    Both<Selection> selections;
    std::vector<ComparedEvent> events;
    // Whether any figures can be compared at all.
    bool is_comparable = true;
    std::vector<LeftOut> left_out;
    // What else a reader must know, such as that samples were lost.
    std::vector<std::string> remarks;
};

// Call chains are limited only `with_chains`.
CommonView find_common_view(Both<const Session*> sessions, const Selection& selection,
                            bool with_chains);

}  // namespace perfx
