// SPDX-License-Identifier: GPL-2.0
// As much of the wire format of Protocol Buffers as pprof needs.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace perfx {

class ProtoMessage {
public:
    // A reader takes a missing number for 0.
    ProtoMessage& number(unsigned field, uint64_t value) {
        if (value != 0) {
            varint(field << 3 | varint_type);
            varint(value);
        }
        return *this;
    }

    ProtoMessage& bytes(unsigned field, std::string_view value) {
        varint(field << 3 | sized_type);
        varint(value.size());
        encoded_ += value;
        return *this;
    }

    ProtoMessage& message(unsigned field, const ProtoMessage& value) {
        return bytes(field, value.encoded_);
    }

    ProtoMessage& packed(unsigned field, std::span<const uint64_t> values) {
        ProtoMessage list;
        for (const uint64_t value : values)
            list.varint(value);
        return message(field, list);
    }

    // Messages that are laid end to end read as one, with the fields of both.
    void merge(const ProtoMessage& other) { encoded_ += other.encoded_; }
    void clear() { encoded_.clear(); }
    std::string_view encoded() const { return encoded_; }

private:
    static constexpr unsigned varint_type = 0, sized_type = 2;

    void varint(uint64_t value) {
        for (; value >= 0x80; value >>= 7)
            encoded_ += static_cast<char>(value | 0x80);
        encoded_ += static_cast<char>(value);
    }

    std::string encoded_;
};

}  // namespace perfx
