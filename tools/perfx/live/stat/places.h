// SPDX-License-Identifier: GPL-2.0
// What `stat` splits its counts by: CPUs, cores, dies, sockets, nodes or threads.
#pragma once

#include <map>
#include <string>

#include "live/counting/counters.h"

namespace perfx {

// Each place has a number: a thread's id, or the first of its CPUs.
class Places {
public:
    enum class Kind { none, cpu, thread, core, die, socket, node };

    Places() = default;
    explicit Places(Kind kind) : kind_(kind) {}

    // Reads the topology of the target's CPUs, or the names of its threads.
    void learn(const Target& target);

    Kind kind() const { return kind_; }
    // As perf's JSON names it.
    std::string_view noun() const;
    // Whether a place can have several CPUs.
    bool joins_cpus() const { return kind_ >= Kind::core; }

    std::optional<int> of(const CounterValue& count) const;
    // As in "CPU3", "S0-D0-C1" or "nginx-812".
    std::string label(int place) const;
    // How many of the target's CPUs it has.
    size_t cpu_count(int place) const;

private:
    Kind kind_ = Kind::none;
    std::map<int, int> of_cpu_;
    std::map<int, std::string> labels_;
    std::map<int, size_t> cpu_counts_;
};

}  // namespace perfx
