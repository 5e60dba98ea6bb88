// SPDX-License-Identifier: GPL-2.0
// A tracepoint's payload as text, by the recording's own formats and never this machine's.
#pragma once

#include <memory>

#include "analysis/session/resolver.h"

namespace perfx {

// For one thread.
class TracepointPrinter {
public:
    explicit TracepointPrinter(const Session& session);
    ~TracepointPrinter();

    // In hexadecimal if the format is missing or unusable. Valid until the next call.
    std::string_view text_of(const Sample& sample);
    // The same for one field. It gives nothing if the sample's event has no such field.
    std::optional<std::string_view> field_of(const Sample& sample, const std::string& name);

private:
    class Impl;
    const Session& session_;
    // Most recordings have no tracepoints.
    std::unique_ptr<Impl> impl_;
};

// The fields of the recording's tracepoints, each with its event's name.
std::vector<std::pair<std::string, std::string>> tracepoint_fields(const Recording& recording);

}  // namespace perfx
