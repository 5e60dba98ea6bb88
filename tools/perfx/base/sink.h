// SPDX-License-Identifier: GPL-2.0
// Where output goes, whether that is a pager, a file or a compressor.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace perfx {

// Takes the output piece by piece, and throws if it cannot write.
using Sink = std::function<void(std::string_view)>;

// Gathers text, and hands it to a sink in large pieces.
class BufferedText : public std::string {
public:
    explicit BufferedText(const Sink& sink) : sink_(sink) {}

    void flush_if_full() {
        if (size() >= size_t{1} << 17)
            flush();
    }
    void flush() {
        sink_(*this);
        clear();
    }

private:
    const Sink& sink_;
};

}  // namespace perfx
