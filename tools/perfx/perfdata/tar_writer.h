// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <zstd.h>

#include "base/bytes.h"
#include "base/sink.h"

namespace perfx {

// Writes a tar file, compressed with zstd and with a checksum. It has GNU's form, which takes a
// name's bytes as they are. Only their owner can read the files in it.
class TarWriter {
public:
    explicit TarWriter(Sink sink);

    // `size` bytes must follow.
    void start_file(std::string_view name, uint64_t size);
    void write(Bytes content);
    void add_link(std::string_view name, std::string_view target);
    void finish();

private:
    void start_entry(char type, std::string_view name, uint64_t size, std::string_view target);
    void write_header(char type, std::string_view name, uint64_t size, std::string_view target);
    void fill_block();
    void compress(Bytes bytes, ZSTD_EndDirective directive);

    Sink sink_;
    std::string buffer_;
    uint64_t written_ = 0;
    std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd_;
};

}  // namespace perfx
