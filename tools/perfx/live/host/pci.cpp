// SPDX-License-Identifier: GPL-2.0
#include "live/host/pci.h"

#include <array>
#include <filesystem>
#include <fmt/core.h>
#include <fstream>
extern "C" {
#include <pci/pci.h>
}

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

namespace fs = std::filesystem;

struct Address {
    uint64_t domain, bus, slot, function;

    uint16_t id() const { return static_cast<uint16_t>(bus << 8 | slot << 3 | function); }
};

std::optional<Address> parse_address(std::string_view text) {
    text = trim(text);
    text.remove_prefix(text.starts_with("pci@") ? 4 : 0);
    std::vector<uint64_t> parts;
    for (const std::string_view part : split(text, ":."))
        parts.push_back(parse_unsigned(part, 16).value_or(UINT64_MAX));
    if (parts.size() == 3)
        parts.insert(parts.begin(), 0);
    if (parts.size() != 4 || parts[0] > UINT32_MAX || parts[1] > 0xff || parts[2] > 0x1f ||
        parts[3] > 7)
        return std::nullopt;
    return Address{parts[0], parts[1], parts[2], parts[3]};
}

std::string path_of(const std::string& address) {
    return sysfs_path("bus/pci/devices/" + address);
}

std::string linked_name(const std::string& path) {
    std::error_code error;
    return fs::read_symlink(path, error).filename();
}

uint64_t number_in(const std::string& path) {
    return parse_decimal_or_hex(read_text(path).value_or("")).value_or(0);
}

bool is_express(const fs::path& device) {
    std::error_code error;
    return fs::exists(device / "max_link_speed", error);
}

// PCI_EXP_TYPE_*, or -1 for conventional PCI. Only root may read that far.
std::optional<int> read_port_type(const fs::path& device) {
    std::array<char, 256> config{};
    if (!std::ifstream(device / "config", std::ios::binary).read(config.data(), config.size()))
        return std::nullopt;
    const auto byte = [&](size_t at) { return static_cast<uint8_t>(config.at(at)); };
    constexpr int most_capabilities = 48;
    size_t at = (byte(PCI_STATUS) & PCI_STATUS_CAP_LIST) != 0 ? byte(PCI_CAPABILITY_LIST) & ~3U : 0;
    for (int i = 0; i < most_capabilities && at != 0;
         i++, at = byte(at + PCI_CAP_LIST_NEXT) & ~3U) {
        if (byte(at) == PCI_CAP_ID_EXP)
            return (byte(at + PCI_EXP_FLAGS) & PCI_EXP_FLAGS_TYPE) >> 4;
    }
    return -1;
}

// Without its list of names, libpci gives the numbers.
void say_nothing(char* /*format*/, ...) {}

// libpci has run out of memory or met a damaged list, and cannot go on.
__attribute__((noreturn)) void give_up(char* /*format*/, ...) {
    throw Error("libpci cannot read its list of device names", "reinstall the package pci.ids");
}

}  // namespace

PciBus::PciBus() : names_(pci_alloc(), pci_cleanup) {
    // pci_init() would set these, and also look for a way to the hardware, which names do not need.
    names_->warning = names_->debug = say_nothing;
    names_->error = give_up;
}

std::vector<PciDevice> PciBus::devices() {
    std::vector<PciDevice> all;
    for (const std::string& address : list_directory(sysfs_path("bus/pci/devices"))) {
        if (parse_address(address))
            all.push_back(describe(address));
    }
    return all;
}

PciDevice PciBus::find(std::string_view address) {
    const auto parsed = parse_address(address);
    if (!parsed)
        throw UsageError(fmt::format("\"{}\" is no PCI address", address),
                         "write it as lspci does: 0000:00:03.0, or 00:03.0");
    const std::string full = fmt::format("{:04x}:{:02x}:{:02x}.{}", parsed->domain, parsed->bus,
                                         parsed->slot, parsed->function);
    if (std::error_code error; !fs::exists(path_of(full), error))
        throw UsageError(fmt::format("there is no PCI device {}", full),
                         "see `lspci -D`, or `perfx iommutop`");
    return describe(full);
}

PciDevice PciBus::describe(const std::string& address) {
    const std::string path = path_of(address);
    std::array<char, 256> buffer{};
    const char* name = pci_lookup_name(names_.get(), buffer.data(), buffer.size(),
                                       PCI_LOOKUP_VENDOR | PCI_LOOKUP_DEVICE,
                                       static_cast<int>(number_in(path + "/vendor")),
                                       static_cast<int>(number_in(path + "/device")));
    constexpr uint64_t class_of_iommus = 0x0806;
    const uint64_t kind = number_in(path + "/class") >> 8;
    return {.address = address,
            .name = name != nullptr ? name : "",
            .driver = linked_name(path + "/driver"),
            .iommu = linked_name(path + "/iommu"),
            .group = parse_unsigned(linked_name(path + "/iommu_group")),
            .requester = requester_of(address),
            .is_infrastructure = kind >> 8 == PCI_BASE_CLASS_BRIDGE || kind == class_of_iommus};
}

// The bridge nearest to the root that takes transactions over has the last word.
uint16_t PciBus::requester_of(const std::string& address) {
    std::error_code error;
    fs::path below = fs::canonical(path_of(address), error);
    Address child = parse_address(address).value_or(Address{});
    uint16_t requester = child.id();
    for (;; below = below.parent_path()) {
        const fs::path path = below.parent_path();
        const auto bridge = parse_address(path.filename().string());
        if (!bridge)
            return requester;
        const auto [known, is_new] = port_types_.try_emplace(path);
        if (is_new)
            known->second = read_port_type(path);
        const int type = known->second.value_or(!is_express(path)   ? -1
                                                : is_express(below) ? PCI_EXP_TYPE_DOWNSTREAM
                                                                    : PCI_EXP_TYPE_PCI_BRIDGE);
        if (type == PCI_EXP_TYPE_PCI_BRIDGE)
            requester = static_cast<uint16_t>(child.bus << 8);
        else if (type == -1 || type == PCI_EXP_TYPE_PCIE_BRIDGE)
            requester = bridge->id();
        child = *bridge;
    }
}

std::vector<Iommu> find_iommus() {
    std::vector<Iommu> all;
    const std::string root = sysfs_path("class/iommu");
    for (const std::string& name : list_directory(root)) {
        std::error_code error;
        all.push_back({name, fs::exists(fs::path(root) / name / "amd-iommu", error)});
    }
    return all;
}

}  // namespace perfx
