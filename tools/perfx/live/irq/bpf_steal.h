// SPDX-License-Identifier: GPL-2.0
// Where a BPF program finds the time that KVM has stolen from its CPU.
#pragma once

#include "live/irq/bpf_layout.h"

namespace perfx {

// Sets the offsets in `config`, if this is an x86 guest that has had time stolen and whose kernel
// describes itself in BTF. Nothing else of the method needs that.
void find_steal_time(irq_config& config);

}  // namespace perfx
