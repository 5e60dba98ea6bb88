// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct z_stream_s;
#include "base/sink.h"

namespace perfx {

// Compresses as it goes. The header has no time, so equal input gives equal output.
class GzipWriter {
public:
    explicit GzipWriter(Sink sink);
    ~GzipWriter();

    void write(std::string_view bytes);
    void finish();

private:
    void compress(std::string_view bytes, int flush);

    const Sink sink_;
    const std::unique_ptr<z_stream_s> stream_;
};

}  // namespace perfx
