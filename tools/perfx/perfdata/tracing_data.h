// SPDX-License-Identifier: GPL-2.0
// The recorded kernel's tracepoint formats, as the text that tracefs gave.
#pragma once

#include <map>
#include <string>

#include "base/bytes.h"

namespace perfx {

struct TracepointFormat {
    std::string system;
    std::string name;
    std::string text;
};

struct TracingData {
    bool big_endian = false;
    int long_size = 8;
    // By the id in an attr's config.
    std::map<uint64_t, TracepointFormat> formats;
    // The kernel's constant strings, by address.
    std::map<uint64_t, std::string> strings;
};

// Throws if it is damaged.
TracingData read_tracing_data(Bytes bytes);

}  // namespace perfx
