// SPDX-License-Identifier: GPL-2.0
// Finds where a call chain enters its interrupt handler, or that it is in our own measuring.
//
// A chain is read outwards from the sampled function, up to the first function that calls handlers
// of the sample's kind. The handler is the frame below that one, not counting our hooks:
//
//     nvme_poll_cq  nvme_irq | perf_irq_call  measure_handlers  handle_irq_event ... read
//     the handler's frames   | a hook         the caller        the flow and the interrupted code
//
// So a demultiplexed handler is the innermost one, and it does not matter what ran a softirq.
// Callers of another kind are passed over: the way into an interrupt belongs to the softirq or
// thread that it lands in.
//
// Whether a function is ours depends on its place. local_clock() is ours if a hook called it, and
// the handler's if the handler did. A tracepoint's probe is ours only directly below a caller of
// handlers, and only if our method has probes of that sort.
#pragma once

#include <span>

#include "model/irq_sources.h"
#include "recorder/kernel_functions.h"

namespace perfx {

// What our method has attached to the tracepoints at the handlers' edges.
enum class OwnProbes { none, perf, bpf };

struct HandlerEntry {
    enum class Place { in_handler, in_measuring, unknown };

    Place place;
    // With `in_handler`: the number of frames up to and including the handler's own.
    size_t frames = 0;

    bool operator==(const HandlerEntry&) const = default;
};

// `frames` starts with the sampled function. `is_hit` says that the code triggered the sample, as
// with a tracepoint. The user has then asked for that very place, even if it is a handler's edge.
HandlerEntry find_handler_entry(std::span<const FunctionRole> frames, SourceKind kind,
                                OwnProbes probes, bool is_hit);

}  // namespace perfx
