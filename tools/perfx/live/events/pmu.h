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

// Whether `name` is `stem` with or without a number, as "uncore_imc_3" is "imc". The prefix
// "uncore_" does not matter on either.
bool is_instance_of(std::string_view stem, std::string_view name);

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
    // Those in sysfs.
    std::vector<std::string> alias_names() const;
    // From sysfs or the vendor's table. As in perf, its case does not matter, and where both have
    // it the table's terms win.
    std::optional<PmuAlias> alias(std::string_view wanted) const;
};

class Pmus {
public:
    Pmus();

    const std::vector<Pmu>& all() const { return pmus_; }
    std::vector<const Pmu*> cores() const;
    const Pmu* with_type(uint32_t type) const;
    // The PMU of that name, or with that `alias` file. Else those that match it as a pattern, or
    // without their "uncore_" and their number.
    std::vector<const Pmu*> matching(std::string_view name) const;

private:
    std::vector<Pmu> pmus_;
};

}  // namespace perfx
