// SPDX-License-Identifier: GPL-2.0
#include "live/host/pci.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fmt/core.h>
#include <fstream>
#include <set>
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

bool is_numbered(std::string_view name, std::string_view stem) {
    return name.starts_with(stem) && parse_unsigned(name.substr(stem.size()));
}

// Most drivers put their devices in a directory that is named after the class.
void add_known_names(const fs::path& device, std::vector<std::string>& names) {
    constexpr auto classes = std::to_array<std::string_view>(
        {"accel", "block", "drm", "infiniband", "mmc_host", "net", "nvme", "sound"});
    for (const std::string& entry : list_directory(device)) {
        if (is_numbered(entry, "virtio")) {
            if (std::error_code error; !fs::is_symlink(device / entry, error))
                add_known_names(device / entry, names);
        } else if (is_numbered(entry, "ata") || is_numbered(entry, "host") ||
                   is_numbered(entry, "usb")) {
            names.push_back(entry);
        } else if (std::ranges::count(classes, entry) > 0) {
            for (const std::string& name : list_directory(device / entry)) {
                // A GPU's other nodes are further ways to the same card.
                if (entry != "drm" || is_numbered(name, "card"))
                    names.push_back(name);
            }
        }
    }
}

// Sysfs has only the group's default domain, which VFIO replaces with one of its own.
std::string domain_type(const std::string& path, std::string_view driver) {
    const std::string type = read_text(path + "/iommu_group/type").value_or("");
    return !type.empty() && driver.find("vfio") != std::string_view::npos ? "VFIO" : type;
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
        return find_by_name(trim(address));
    const std::string full = fmt::format("{:04x}:{:02x}:{:02x}.{}", parsed->domain, parsed->bus,
                                         parsed->slot, parsed->function);
    if (std::error_code error; !fs::exists(path_of(full), error))
        throw UsageError(fmt::format("there is no PCI device {}", full),
                         "see `lspci -D`, or `perfx iommutop`");
    return describe(full);
}

PciDevice PciBus::find_by_name(std::string_view name) {
    std::vector<std::string> names;
    std::vector<PciDevice> found;
    for (const PciDevice& device : devices()) {
        names.insert(names.end(), device.known_as.begin(), device.known_as.end());
        if (std::ranges::count(device.known_as, name) > 0)
            found.push_back(device);
    }
    if (found.empty())
        throw UsageError(fmt::format("\"{}\" is no PCI address, and no device's name", name),
                         did_you_mean(name, names,
                                      "write it as lspci does: 0000:00:03.0, or 00:03.0; "
                                      "`perfx iommutop` shows the names"));
    if (found.size() > 1)
        throw UsageError(
            fmt::format("both {} and {} are known as {}", found[0].address, found[1].address, name),
            "give the address");
    return found[0];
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
    const std::string driver = linked_name(path + "/driver");
    std::vector<std::string> known_as;
    add_known_names(path, known_as);
    return {.address = address,
            .name = name != nullptr ? name : "",
            .known_as = known_as,
            .driver = driver,
            .iommu = linked_name(path + "/iommu"),
            .domain = domain_type(path, driver),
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

// No bridge or IOAPIC lends out the last function of a high bus, so the search starts there.
uint16_t unused_requester() {
    std::set<uint16_t> used;
    for (const std::string& address : list_directory(sysfs_path("bus/pci/devices")))
        used.insert(parse_address(address).value_or(Address{}).id());
    uint16_t id = 0xfeff;
    while (id > 1 && used.contains(id))
        id--;
    return id;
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
