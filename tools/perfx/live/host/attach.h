// SPDX-License-Identifier: GPL-2.0
// Opens events on a running process so that each of its threads is measured exactly once.
//
// A thread that starts while the events are being opened may have inherited them or not, and the
// kernel does not say which. Opening its own could count it twice. So if any thread was born
// meanwhile, all the events are opened again, and this time the threads are traced without being
// stopped: only one that starts a thread then waits, until the events are open.
#pragma once

#include <functional>

#include "live/host/target.h"

namespace perfx {

// `open` closes what it opened before, and opens the events on `target`, whose threads this keeps
// up to date. Returns what to tell the user if some threads may have been missed.
std::optional<std::string> attach(const TargetRequest& request, Target& target,
                                  const std::function<void()>& open);

}  // namespace perfx
