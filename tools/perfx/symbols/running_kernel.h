// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string>
#include <string_view>

#include "base/build_id.h"

namespace perfx {

// What this machine says about its kernel. Whatever is unreadable is empty.
class RunningKernel {
public:
    // `root` is where /proc and /sys are.
    explicit RunningKernel(std::string root = {}) : root_(std::move(root)) {}

    std::string release() const;
    BuildId build_id() const;
    BuildId module_build_id(std::string_view module) const;
    // Differs for each boot, and whenever a module comes, goes or moves. Empty with no modules.
    std::string module_state() const;
    std::string kallsyms_path() const { return root_ + "/proc/kallsyms"; }
    std::string kcore_path() const { return root_ + "/proc/kcore"; }

private:
    std::string root_;
};

// A copy of the ELF file that the kernel maps into this process.
std::string own_vdso();

// Whether this program could be the one that a recording on `architecture` describes.
bool is_own_architecture(std::string_view architecture);

}  // namespace perfx
