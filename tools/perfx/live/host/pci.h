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
    // The names that its driver gave it, as in nvme3 or eth0.
    std::vector<std::string> known_as;
    // Each is empty if it has none.
    std::string driver;
    std::string iommu;
    // The type of its IOMMU domain as sysfs spells it, or VFIO.
    std::string domain;
    std::optional<uint64_t> group;
    // What its transactions carry when they reach the IOMMU. Behind a bridge to conventional PCI
    // that is the bridge's choice, and the same for all devices there.
    uint16_t requester = 0;
    // A bridge, or an IOMMU itself.
    bool is_infrastructure = false;

    // The kernel's DMA API maps its buffers through the IOMMU.
    bool is_translated() const { return is_strict() || domain == "DMA-FQ"; }
    // Each unmapping waits until the IOMMU has invalidated its IOTLB.
    bool is_strict() const { return domain == "DMA"; }
    bool is_vfio() const { return domain == "VFIO"; }
};

class PciBus {
public:
    PciBus();

    // As they are now, by address.
    std::vector<PciDevice> devices();
    // By an address with or without its domain, or by a name that it is known as. Throws a
    // UsageError if there is no such device.
    PciDevice find(std::string_view address);

private:
    PciDevice find_by_name(std::string_view name);
    PciDevice describe(const std::string& address);
    uint16_t requester_of(const std::string& address);

    std::unique_ptr<pci_access, void (*)(pci_access*)> names_;
    // By path. Reading a bridge's configuration can wake it, so it is done once.
    std::map<std::string, std::optional<int>> port_types_;
};

// A requester id that no device has.
uint16_t unused_requester();

struct Iommu {
    std::string name;
    bool is_amd = false;
};

std::vector<Iommu> find_iommus();

}  // namespace perfx
