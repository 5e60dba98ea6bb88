// SPDX-License-Identifier: GPL-2.0
#include "live/stat/places.h"

#include <array>
#include <fmt/core.h>

#include "base/text.h"
#include "live/host/processes.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

std::string label_of_cpu(Places::Kind kind, int cpu) {
    const std::string directory = sysfs_path(fmt::format("devices/system/cpu/cpu{}", cpu));
    if (kind == Places::Kind::node) {
        for (const std::string& name : list_directory(directory)) {
            if (name.starts_with("node") && parse_unsigned(name.substr(4)))
                return "N" + name.substr(4);
        }
        return "N0";
    }
    // A machine that has no dies gives -1, or no file.
    const auto id = [&](std::string_view file) {
        return parse_unsigned(
                   read_text(fmt::format("{}/topology/{}", directory, file)).value_or(""))
            .value_or(0);
    };
    std::string label = fmt::format("S{}", id("physical_package_id"));
    if (kind != Places::Kind::socket)
        label += fmt::format("-D{}", id("die_id"));
    return kind == Places::Kind::core ? fmt::format("{}-C{}", label, id("core_id")) : label;
}

}  // namespace

void Places::learn(const Target& target) {
    for (const int thread : kind_ == Kind::thread ? target.threads : std::vector<int>()) {
        const auto status = status_of(thread);
        labels_[thread] = fmt::format("{}-{}", status ? status->name : "unknown", thread);
    }
    // An uncore event counts on a CPU that need not be the target's.
    std::map<std::string, int> by_label;
    cpu_counts_.clear();
    for (const int cpu : joins_cpus() ? online_cpus() : std::set<int>()) {
        const auto& [label, place] = *by_label.emplace(label_of_cpu(kind_, cpu), cpu).first;
        of_cpu_[cpu] = place;
        labels_[place] = label;
        cpu_counts_[place] += target.cpus.count(cpu);
    }
}

std::string_view Places::noun() const {
    constexpr auto nouns =
        std::to_array<std::string_view>({"", "cpu", "thread", "core", "die", "socket", "node"});
    return nouns.at(static_cast<size_t>(kind_));
}

std::optional<int> Places::of(const CounterValue& count) const {
    if (kind_ == Kind::none)
        return std::nullopt;
    if (kind_ == Kind::thread)
        return count.thread;
    const auto found = of_cpu_.find(count.cpu);
    return found != of_cpu_.end() ? found->second : count.cpu;
}

std::string Places::label(int place) const {
    const auto found = labels_.find(place);
    return found != labels_.end()  ? found->second
           : kind_ == Kind::thread ? "all"
                                   : fmt::format("CPU{}", place);
}

size_t Places::cpu_count(int place) const {
    const auto found = cpu_counts_.find(place);
    return found != cpu_counts_.end() ? found->second : 1;
}

}  // namespace perfx
