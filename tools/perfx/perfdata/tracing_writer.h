// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <map>
#include <string>
#include <vector>

namespace perfx {

// Files of tracefs.
struct TracingFiles {
    std::string header_page;
    std::string header_event;
    std::string printk_formats;
    // By system.
    std::map<std::string, std::vector<std::string>> formats;
};

// The section that read_tracing_data() reads.
std::string write_tracing_data(TracingFiles files, size_t page_size);

}  // namespace perfx
