// SPDX-License-Identifier: GPL-2.0
// Finds what the BPF hooks add to each lane, by running the very programs that will be used.
//
// They all go on the stand-in tracepoint, in the order of real calls, with a mark on each side of
// each. A mark is a program that only reads the lanes:
//
//     mark  mark  entry  mark  exit  mark  entry  mark  exit  mark ...
//
// The first two give the price of a mark, and every other pair then gives that of the hook between
// them. Each entry and its exit also measure a call, which holds nothing but a mark and the hooks'
// own part. One firing yields all of these at once, so a change in the CPU's speed cannot pass for
// a price. What the marks cannot see is the way to a tracepoint and back. That is counted in
// instructions from user space, where there is a PMU, and is a few nanoseconds.
//
// A rare interrupt finds colder caches than this. So some firings follow a sleep, and the
// difference that it makes goes into the uncertainty. What the hooks cost the machine is more than
// their price too, so for that a mark is timed in the midst of other work.
#pragma once

#include "live/irq/bpf_hooks.h"

namespace perfx {

// The programs are loaded, and attached to nothing yet.
BpfPrices calibrate_bpf(BpfHooks& hooks);

}  // namespace perfx
