// SPDX-License-Identifier: GPL-2.0
#include "live/events/pmu.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/ranges.h"
#include "base/text.h"
#include "live/events/vendor_events.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

__u64 Attr::*config_word(std::string_view name) {
    if (name == "config")
        return &Attr::config;
    if (name == "config1")
        return &Attr::config1;
    if (name == "config2")
        return &Attr::config2;
    return name == "config3" ? &Attr::config3 : nullptr;
}

std::string_view without_uncore(std::string_view name) {
    constexpr std::string_view prefix = "uncore_";
    return name.substr(name.starts_with(prefix) ? prefix.size() : 0);
}

std::optional<PmuAlias> sysfs_alias(const Pmu& pmu, std::string_view wanted) {
    for (const std::string& candidate : pmu.alias_names()) {
        if (!equal_ignoring_case(candidate, wanted))
            continue;
        const std::string file = fmt::format("{}/events/{}", pmu.path, candidate);
        PmuAlias found{.terms = read_text(file).value_or(""),
                       .unit = read_text(file + ".unit").value_or(""),
                       .snapshot = read_text(file + ".snapshot").has_value()};
        if (const auto scale = read_text(file + ".scale"))
            std::from_chars(scale->data(), scale->data() + scale->size(), found.scale);
        return found;
    }
    return std::nullopt;
}

}  // namespace

bool is_instance_of(std::string_view stem, std::string_view name) {
    stem = without_uncore(stem);
    name = without_uncore(name);
    if (!name.starts_with(stem))
        return false;
    name.remove_prefix(stem.size());
    if (name.empty())
        return true;
    // One underscore may come before the number, or inside it as in "ddrc0_1".
    std::string number(name);
    if (const size_t at = number.find('_'); at < number.size() - 1)
        number.erase(at, 1);
    // A few drivers number their PMUs by address, in hex.
    return parse_unsigned(number, number.size() > 2 ? 16 : 10).has_value();
}

std::optional<PmuFormat> PmuFormat::parse(std::string_view text) {
    const auto parts = split(text, ":");
    if (parts.size() != 2)
        return std::nullopt;
    PmuFormat format{.word = config_word(parts[0]), .mask = 0};
    const auto bits = parse_ranges(parts[1]);
    if (format.word == nullptr || !bits || bits->empty() || *bits->rbegin() > 63)
        return std::nullopt;
    for (const int bit : *bits)
        format.mask |= uint64_t{1} << bit;
    return format;
}

uint64_t PmuFormat::max_value() const {
    return UINT64_MAX >> (64 - std::popcount(mask));
}

void PmuFormat::store(uint64_t value, Attr& attr) const {
    attr.*word &= ~mask;
    for (uint64_t rest = mask; rest != 0; rest &= rest - 1, value >>= 1)
        attr.*word |= (value & 1) << std::countr_zero(rest);
}

bool Pmu::writes_aux() const {
    // sysfs does not tell, but the drivers are few.
    return name == "intel_pt" || name == "intel_bts" || name == "cs_etm" || is_spe() ||
           name.starts_with("hisi_ptt");
}

std::vector<std::string> Pmu::format_names() const {
    return list_directory(path + "/format");
}

std::optional<PmuFormat> Pmu::format(std::string_view term) const {
    if (const auto word = config_word(term))
        return PmuFormat{.word = word, .mask = UINT64_MAX};
    const std::string file = fmt::format("{}/format/{}", path, term);
    const auto text = read_text(file);
    if (!text)
        return std::nullopt;
    if (const auto parsed = PmuFormat::parse(*text))
        return parsed;
    throw Error(fmt::format("{} holds \"{}\", which is no format that perfx knows", file, *text),
                "give the bits directly, with config=, config1=, config2= or config3=");
}

std::vector<std::string> Pmu::alias_names() const {
    auto names = list_directory(path + "/events");
    std::erase_if(names, [](const std::string& file) {
        return file.ends_with(".unit") || file.ends_with(".scale") || file.ends_with(".per-pkg") ||
               file.ends_with(".snapshot");
    });
    return names;
}

std::optional<PmuAlias> Pmu::alias(std::string_view wanted) const {
    const auto vendors = find_vendor_event(*this, wanted);
    if (!vendors)
        return sysfs_alias(*this, wanted);
    PmuAlias found = sysfs_alias(*this, wanted).value_or(PmuAlias());
    found.terms = vendors->terms;
    if (const std::string_view scale = vendors->scale; !scale.empty()) {
        const char* const end = scale.data() + scale.size();
        found.unit.assign(std::from_chars(scale.data(), end, found.scale).ptr, end);
    }
    return found;
}

Pmus::Pmus() {
    const std::string root = sysfs_path("bus/event_source/devices");
    for (const std::string& name : list_directory(root)) {
        const std::string path = fmt::format("{}/{}", root, name);
        const auto type = parse_unsigned(read_text(path + "/type").value_or(""));
        if (!type)
            continue;
        const auto core_cpus = read_cpu_list(path + "/cpus");
        const auto cpumask = read_cpu_list(path + "/cpumask");
        Pmu& pmu = pmus_.emplace_back(Pmu{.name = name,
                                          .path = path,
                                          .type = static_cast<uint32_t>(*type),
                                          .core = core_cpus || name == "cpu" || name == "cpum_cf",
                                          .cpus = core_cpus ? core_cpus : cpumask});
        pmu.uncore = cpumask && !pmu.core && !pmu.writes_aux();
    }
}

std::vector<const Pmu*> Pmus::cores() const {
    std::vector<const Pmu*> found;
    for (const Pmu& pmu : pmus_) {
        if (pmu.core)
            found.push_back(&pmu);
    }
    return found;
}

const Pmu* Pmus::with_type(uint32_t type) const {
    const auto found =
        std::find_if(pmus_.begin(), pmus_.end(), [&](const Pmu& pmu) { return pmu.type == type; });
    return found == pmus_.end() ? nullptr : &*found;
}

std::vector<const Pmu*> Pmus::matching(std::string_view name) const {
    if (const auto exact = std::ranges::find(pmus_, name, &Pmu::name); exact != pmus_.end())
        return {&*exact};
    const auto matches = [&](std::string_view own) {
        return is_glob(name)
                   ? glob_match(name, own) || glob_match(without_uncore(name), without_uncore(own))
                   : is_instance_of(name, own);
    };
    std::vector<const Pmu*> found;
    for (const Pmu& pmu : pmus_) {
        const auto other_name = pmu.uncore ? read_text(pmu.path + "/alias") : std::nullopt;
        if (other_name == name)
            return {&pmu};
        if (matches(pmu.name) || (other_name && matches(*other_name)))
            found.push_back(&pmu);
    }
    return found;
}

}  // namespace perfx
