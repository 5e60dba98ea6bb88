// SPDX-License-Identifier: GPL-2.0
#include "live/irq/irq_affinity.h"

#include <fmt/core.h>

#include "base/file.h"
#include "base/ranges.h"
#include "base/text.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

std::optional<int> small_number(std::string_view text) {
    const auto number = parse_unsigned(text);
    return number && *number <= max_range_value ? std::optional(static_cast<int>(*number))
                                                : std::nullopt;
}

}  // namespace

std::map<int, IrqDevice> devices_of_irqs() {
    std::map<int, IrqDevice> devices;
    const std::string root = sysfs_path("bus/pci/devices/");
    for (const std::string& address : list_directory(root)) {
        const std::string path = root + address;
        std::vector<std::string> irqs = list_directory(path + "/msi_irqs");
        // One that has no driver has a line all the same.
        if (irqs.empty() && !list_directory(path + "/driver").empty())
            irqs.push_back(read_text(path + "/irq").value_or(""));
        // With no node, it says -1.
        const IrqDevice device{address, small_number(read_text(path + "/numa_node").value_or(""))};
        for (const std::string& text : irqs) {
            if (const int irq = small_number(text).value_or(0); irq > 0)
                devices.try_emplace(irq, device);
        }
    }
    return devices;
}

std::map<int, int> nodes_of_cpus() {
    std::map<int, int> nodes;
    const std::string root = sysfs_path("devices/system/node/");
    for (const std::string& name : list_directory(root)) {
        const auto node = name.starts_with("node") ? small_number(name.substr(4)) : std::nullopt;
        if (!node)
            continue;
        for (const int cpu : read_cpu_list(root + name + "/cpulist").value_or(std::set<int>()))
            nodes[cpu] = *node;
    }
    return nodes;
}

std::string affinity_of(int irq) {
    const auto list = [&](const char* name) {
        return read_text(fmt::format("/proc/irq/{}/{}", irq, name)).value_or("");
    };
    const std::string wanted = list("smp_affinity_list"), actual = list("effective_affinity_list");
    return actual.empty() || actual == wanted
               ? wanted
               : fmt::format("{}, of which {} in effect", wanted, actual);
}

}  // namespace perfx
