// SPDX-License-Identifier: GPL-2.0
// Keeps perfx's own work off the CPUs that it watches, and off those that are isolated.
#pragma once

#include <set>

namespace perfx {

// Those of `allowed` that are neither watched nor isolated. Failing that, those that are not
// isolated, and failing that, all.
std::set<int> spare_cpus(const std::set<int>& allowed, const std::set<int>& watched,
                         const std::set<int>& isolated);
// The same for this thread, on this machine.
std::set<int> spare_cpus(const std::set<int>& watched);
// The one of those on which to calibrate.
int calibration_cpu(const std::set<int>& watched);

// Binds this thread to some CPUs for as long as it lives. A child would inherit that, so start the
// workload first.
class CpuBinding {
public:
    explicit CpuBinding(const std::set<int>& cpus);
    CpuBinding(const CpuBinding&) = delete;
    CpuBinding& operator=(const CpuBinding&) = delete;
    ~CpuBinding();

private:
    std::set<int> before_;
};

}  // namespace perfx
