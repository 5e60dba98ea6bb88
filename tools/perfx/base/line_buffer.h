// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <memory>
#include <string_view>

#include "base/digits.h"

namespace perfx {

// Text in columns, for output of millions of lines. A width is a minimum, as in printf.
class LineBuffer {
public:
    size_t size() const { return size_; }
    std::string_view view() const { return {data_.get(), size_}; }
    void clear() { size_ = 0; }

    LineBuffer& operator<<(std::string_view text) {
        std::copy(text.begin(), text.end(), extend(text.size()));
        return *this;
    }
    LineBuffer& operator<<(char c) {
        *extend(1) = c;
        return *this;
    }

    LineBuffer& right(std::string_view text, size_t width, char fill = ' ') {
        const size_t padding = width - std::min(width, text.size());
        std::copy(text.begin(), text.end(),
                  std::fill_n(extend(padding + text.size()), padding, fill));
        return *this;
    }

    template <typename Integer>
    LineBuffer& decimal(Integer value, size_t width = 0, char fill = ' ') {
        std::array<char, 24> digits;
        const char* end = std::to_chars(digits.begin(), digits.end(), value).ptr;
        return right({digits.data(), end}, width, fill);
    }
    LineBuffer& hex(uint64_t value, size_t width = 0, char fill = ' ') {
        std::array<char, 16> digits;
        write_16_hex_digits(value, digits.data());
        const auto zeros = static_cast<size_t>(std::countl_zero(value | 1)) / 4;
        return right({digits.data() + zeros, digits.size() - zeros}, width, fill);
    }

    // Spaces to write over. The caller then says with end_at() how many it has used.
    char* blank(size_t size) { return static_cast<char*>(std::memset(extend(size), ' ', size)); }
    void end_at(const char* end) { size_ = static_cast<size_t>(end - data_.get()); }

private:
    char* extend(size_t size) {
        if (size > capacity_ - size_) [[unlikely]] {
            capacity_ = 2 * (size_ + size);
            auto wider = std::make_unique_for_overwrite<char[]>(capacity_);
            std::copy_n(data_.get(), size_, wider.get());
            data_ = std::move(wider);
        }
        size_ += size;
        return data_.get() + size_ - size;
    }

    std::unique_ptr<char[]> data_;
    size_t size_ = 0;
    size_t capacity_ = 0;
};

}  // namespace perfx
