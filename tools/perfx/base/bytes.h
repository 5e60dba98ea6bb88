// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "base/error.h"

namespace perfx {

using Bytes = std::span<const std::byte>;

// Reads a record from front to back, and never past its end.
class ByteReader {
public:
    explicit ByteReader(Bytes bytes) : rest_(bytes) {}

    Bytes take(size_t size) {
        if (size > rest_.size())
            throw Error("a record is shorter than its fields");
        const Bytes taken = rest_.first(size);
        rest_ = rest_.subspan(size);
        return taken;
    }

    template <typename T>
    T read() {
        T value;
        std::memcpy(&value, take(sizeof(value)).data(), sizeof(value));
        return value;
    }

private:
    Bytes rest_;
};

}  // namespace perfx
