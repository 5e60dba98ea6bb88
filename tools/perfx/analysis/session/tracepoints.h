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

private:
    class Impl;
    const Session& session_;
    // Most recordings have no tracepoints.
    std::unique_ptr<Impl> impl_;
};

}  // namespace perfx
