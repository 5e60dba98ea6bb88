// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <memory>
#include <string_view>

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
        return number<10>(value, width, fill);
    }
    LineBuffer& hex(uint64_t value, size_t width = 0, char fill = ' ') {
        return number<16>(value, width, fill);
    }

private:
    template <int base, typename Integer>
    LineBuffer& number(Integer value, size_t width, char fill) {
        std::array<char, 24> digits;
        const char* end = std::to_chars(digits.begin(), digits.end(), value, base).ptr;
        return right({digits.data(), end}, width, fill);
    }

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
