// SPDX-License-Identifier: GPL-2.0
// Where an IRQ comes from, and where it may be served.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace perfx {

struct IrqDevice {
    std::string address;
    std::optional<int> node;
};

// By IRQ, for those of PCI devices.
std::map<int, IrqDevice> devices_of_irqs();
// By CPU. Empty without NUMA.
std::map<int, int> nodes_of_cpus();
// As in "0-7, of which 3 in effect". Empty if it is unknown.
std::string affinity_of(int irq);

}  // namespace perfx
