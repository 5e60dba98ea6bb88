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
    // It also frees the memory, if that is more than is worth keeping.
    void clear_and_trim() {
        size_ = 0;
        if (capacity_ > size_t{32} << 20)
            *this = {};
    }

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
        if (static_cast<uint64_t>(value) >= nine_digits || width > widest_number) [[unlikely]]
            return any_number(value, 10, width, fill);
        end_at(write_decimal_field(room(number_room), static_cast<uint32_t>(value), width, fill));
        return *this;
    }
    LineBuffer& hex(uint64_t value, size_t width = 0, char fill = ' ') {
        if (width > widest_number) [[unlikely]]
            return any_number(value, 16, width, fill);
        end_at(write_hex_field(room(number_room), value, width, fill));
        return *this;
    }

    // Room to write in, or spaces to write over. The caller then says with end_at() how much it
    // has used.
    char* room(size_t size) {
        if (size > capacity_ - size_) [[unlikely]]
            grow(size);
        return data_.get() + size_;
    }
    char* blank(size_t size) { return static_cast<char*>(std::memset(extend(size), ' ', size)); }
    void end_at(const char* end) { size_ = static_cast<size_t>(end - data_.get()); }

private:
    template <typename Integer>
    [[gnu::noinline]] LineBuffer& any_number(Integer value, int base, size_t width, char fill) {
        std::array<char, 24> digits;
        const char* end = std::to_chars(digits.begin(), digits.end(), value, base).ptr;
        return right({digits.data(), end}, width, fill);
    }

    char* extend(size_t size) {
        char* const start = room(size);
        size_ += size;
        return start;
    }

    [[gnu::noinline]] void grow(size_t size) {
        auto wider = std::make_unique_for_overwrite<char[]>(2 * (size_ + size));
        std::copy_n(data_.get(), size_, wider.get());
        data_ = std::move(wider);
        capacity_ = 2 * (size_ + size);
    }

    std::unique_ptr<char[]> data_;
    size_t size_ = 0;
    size_t capacity_ = 0;
};

}  // namespace perfx
