// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/bytes.h"

namespace perfx {

// Reads the operands of call frame instructions and expressions, which are little-endian here.
// Past the end it gives zeros and remembers the overrun, so that a caller checks only once.
class DwarfCursor {
public:
    explicit DwarfCursor(Bytes bytes) : rest_(bytes) {}

    Bytes take(uint64_t size) {
        has_overrun_ |= size > rest_.size();
        const Bytes taken = rest_.first(has_overrun_ ? 0 : size);
        rest_ = has_overrun_ ? Bytes() : rest_.subspan(size);
        return taken;
    }

    // A signed type is extended to 64 bits.
    template <typename T>
    uint64_t fixed() {
        const Bytes bytes = take(sizeof(T));
        return bytes.empty() ? 0 : static_cast<uint64_t>(load<T>(bytes.data(), false));
    }

    uint64_t uleb() { return leb(false); }
    uint64_t sleb() { return leb(true); }

    Bytes rest() const { return rest_; }
    bool has_overrun() const { return has_overrun_; }

private:
    uint64_t leb(bool is_signed) {
        uint64_t value = 0;
        for (unsigned shift = 0; shift < 64;) {
            const uint64_t byte = fixed<uint8_t>();
            value |= (byte & 0x7f) << shift;
            shift += 7;
            if (byte < 0x80)
                return is_signed && shift < 64 && byte >= 0x40 ? value | UINT64_MAX << shift
                                                               : value;
        }
        has_overrun_ = true;
        rest_ = {};
        return 0;
    }

    Bytes rest_;
    bool has_overrun_ = false;
};

}  // namespace perfx
