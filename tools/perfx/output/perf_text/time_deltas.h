// SPDX-License-Identifier: GPL-2.0
// `script --deltatime`. Lines are made in parallel, so none knows the one before it. Each gets a
// mark with its time, which becomes the difference as the text passes on in order.
#pragma once

#include <optional>

#include "base/line_buffer.h"
#include "base/sink.h"

namespace perfx {

class TimeDeltas {
public:
    explicit TimeDeltas(bool nanoseconds) : nanoseconds_(nanoseconds) {}

    static void mark(uint64_t time, LineBuffer& out);
    // A mark may be split between two calls.
    void pass_on(std::string_view text, const Sink& sink);

private:
    const bool nanoseconds_;
    std::optional<uint64_t> previous_;
    // The digits of a mark that has begun.
    std::optional<std::string> digits_;
};

}  // namespace perfx
