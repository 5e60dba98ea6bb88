// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace perfx {

// Lays out fields one after another, in this machine's byte order. ByteReader reads them back.
class ByteWriter {
public:
    template <typename T>
    ByteWriter& put(const T& value) {
        static_assert(std::is_trivially_copyable_v<T>);
        return raw({reinterpret_cast<const char*>(&value), sizeof(value)});
    }
    ByteWriter& u32(uint64_t value) { return put(static_cast<uint32_t>(value)); }
    ByteWriter& u64(uint64_t value) { return put(value); }
    ByteWriter& raw(std::string_view bytes) {
        bytes_ += bytes;
        return *this;
    }
    // With a NUL, and more of them up to a multiple of `alignment`.
    ByteWriter& padded(std::string_view text, size_t alignment) {
        raw(text).bytes_.append(padded_size(text, alignment) - text.size(), '\0');
        return *this;
    }
    // After its length, which includes the padding.
    ByteWriter& counted(std::string_view text, size_t alignment) {
        return u32(padded_size(text, alignment)).padded(text, alignment);
    }

    size_t size() const { return bytes_.size(); }
    const std::string& bytes() const { return bytes_; }
    std::string take() { return std::move(bytes_); }

private:
    static size_t padded_size(std::string_view text, size_t alignment) {
        return (text.size() / alignment + 1) * alignment;
    }

    std::string bytes_;
};

}  // namespace perfx
