// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "perfdata/tracing_writer.h"

namespace perfx {

// The kernel's tracepoints. Their names have the form "system:name".
class Tracefs {
public:
    // Where tracefs is not mounted, this mounts it out of everybody else's sight.
    Tracefs();

    // Why no tracepoint can be found, if that is so.
    const std::optional<Error>& problem() const { return problem_; }

    std::vector<std::string> matching(std::string_view system_pattern,
                                      std::string_view name_pattern) const;
    uint64_t id(std::string_view tracepoint) const;
    std::string format(std::string_view tracepoint) const;
    // What a reader needs to decode these tracepoints' records.
    TracingFiles files_for(const std::set<std::string>& tracepoints) const;

private:
    std::string read(std::string_view tracepoint, std::string_view file) const;

    Fd private_mount_;
    std::string events_;
    std::optional<Error> problem_;
};

}  // namespace perfx
