// SPDX-License-Identifier: GPL-2.0
#include "model/registers.h"

#include <fmt/format.h>
#include <map>

#include "base/not_provided.h"
#include "base/text.h"

namespace perfx {
namespace {

#if defined(__x86_64__)
// The kernel does not sample DS, ES, FS and GS.
constexpr uint64_t sampled_registers = 0xff'0fff;
constexpr std::string_view own_architecture = "x86_64";
#elif defined(__aarch64__)
constexpr uint64_t sampled_registers = 0x1'ffff'ffff;
constexpr std::string_view own_architecture = "aarch64";
#else
constexpr uint64_t sampled_registers = 0;
constexpr std::string_view own_architecture;
#endif

}  // namespace

std::string register_name(unsigned number, std::string_view architecture) {
    const auto nth = [&](std::string_view names, unsigned first) {
        const auto all = split(names, " ");
        return number - first < all.size() ? std::string(all[number - first])
                                           : fmt::format("r{}", number);
    };
    if (architecture.starts_with("x86") || architecture.ends_with("86")) {
        if (number >= 32)
            return fmt::format("XMM{}", (number - 32) / 2);
        return nth(
            "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS R8 R9 R10 R11 R12 R13 R14 R15", 0);
    }
    if (architecture == "aarch64" || architecture == "arm64")
        return number < 30 ? fmt::format("x{}", number) : number == 46 ? "vg" : nth("lr sp pc", 30);
    return nth(architecture.starts_with("arm") ? "fp ip sp lr pc" : "", 11);
}

uint64_t parse_registers(std::string_view option, std::string_view names) {
    if constexpr (sampled_registers == 0)
        throw NotProvided(fmt::format("{} is provided only on x86-64 and arm64", option));
    std::map<std::string, uint64_t> bits;
    std::vector<std::string> all;
    for (unsigned number = 0; number < 64; number++) {
        if ((sampled_registers >> number & 1) != 0)
            bits[to_lower(all.emplace_back(register_name(number, own_architecture)))] = uint64_t{1}
                                                                                        << number;
    }
    uint64_t mask = 0;
    for (const std::string_view name : split(names, ",")) {
        const auto found = bits.find(to_lower(name));
        if (found == bits.end())
            throw UsageError(fmt::format("{} has no register \"{}\"", option, name),
                             fmt::format("choose among {}", fmt::join(all, " ")));
        mask |= found->second;
    }
    return mask != 0 ? mask : sampled_registers;
}

}  // namespace perfx
