// SPDX-License-Identifier: GPL-2.0
// Where the running kernel has its code and its data.
#pragma once

#include <string>
#include <vector>

#include "perfdata/extras.h"

namespace perfx {

struct KernelParts {
    struct Part {
        std::string name;
        uint64_t start = 0;
        uint64_t size = 0;
    };

    // Code and data. Its name is the symbol at its start, which is 0 if addresses are hidden.
    Part image = {"_text"};
    std::vector<Part> modules;
    std::vector<Part> bpf_programs;
    std::vector<KernelLandmark> landmarks;

    // From the text of /proc/kallsyms and /proc/modules.
    static KernelParts parse(std::string_view kallsyms, std::string_view modules);
    static KernelParts now();
    // For a caller that has read /proc/kallsyms already.
    static KernelParts now(std::string_view kallsyms);
};

// The file of each module that is installed for the running kernel, by the module's name.
std::map<std::string, std::string> module_files();

// From /proc/kcore's headers, so none without that file or the right to open it.
std::vector<KernelArea> kernel_areas(const KernelParts& layout);

}  // namespace perfx
