// SPDX-License-Identifier: GPL-2.0
// The PCI devices, and how their IOMMUs know them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct pci_access;

namespace perfx {

struct PciDevice {
    // As in 0000:00:03.0.
    std::string address;
    std::string name;
    // Each is empty if it has none.
    std::string driver;
    std::string iommu;
    std::optional<uint64_t> group;
    // What its transactions carry when they reach the IOMMU. Behind a bridge to conventional PCI
    // that is the bridge's choice, and the same for all devices there.
    uint16_t requester = 0;
    // A bridge, or an IOMMU itself.
    bool is_infrastructure = false;
};

class PciBus {
public:
    PciBus();

    // As they are now, by address.
    std::vector<PciDevice> devices();
    // By an address with or without its domain. Throws a UsageError if there is no such device.
    PciDevice find(std::string_view address);

private:
    PciDevice describe(const std::string& address);
    uint16_t requester_of(const std::string& address);

    std::unique_ptr<pci_access, void (*)(pci_access*)> names_;
    // By path. Reading a bridge's configuration can wake it, so it is done once.
    std::map<std::string, std::optional<int>> port_types_;
};

struct Iommu {
    std::string name;
    bool is_amd = false;
};

std::vector<Iommu> find_iommus();

}  // namespace perfx
