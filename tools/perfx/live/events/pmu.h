// SPDX-License-Identifier: GPL-2.0
// The PMUs as sysfs describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/event.h"

namespace perfx {

// Where a term's value goes, as in "config:0-7,32-35".
struct PmuFormat {
    __u64 Attr::*word;
    uint64_t mask;

    static std::optional<PmuFormat> parse(std::string_view text);
    uint64_t max_value() const;
    void store(uint64_t value, Attr& attr) const;
};

// A name for a list of terms.
struct PmuAlias {
    std::string terms;
    std::string unit;
    double scale = 1;
    bool snapshot = false;
};

struct Pmu {
    std::string name;
    std::string path;
    uint32_t type = 0;
    // It is the CPU's own. A hybrid machine has several.
    bool core = false;
    // It counts for a socket or a device, through one of `cpus`.
    bool uncore = false;
    std::optional<std::set<int>> cpus;

    bool writes_aux() const;
    bool is_spe() const { return name.starts_with("arm_spe_"); }
    std::vector<std::string> format_names() const;
    // "config" to "config3" are formats of every PMU.
    std::optional<PmuFormat> format(std::string_view term) const;
    std::vector<std::string> alias_names() const;
    // As in perf, the case of an alias does not matter.
    std::optional<PmuAlias> alias(std::string_view wanted) const;
};

class Pmus {
public:
    Pmus();

    const std::vector<Pmu>& all() const { return pmus_; }
    std::vector<const Pmu*> cores() const;
    const Pmu* with_type(uint32_t type) const;
    // The PMU of that name. Else those that match it as a pattern, or without their "uncore_"
    // and their number.
    std::vector<const Pmu*> matching(std::string_view name) const;

private:
    std::vector<Pmu> pmus_;
};

}  // namespace perfx
