// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstddef>
#include <cstdint>

namespace perfx {

// From 1 to 64 bits of a record, which may lie in two of its words. Bits count from the top of the
// first word, so records sort by their fields in the order in which those lie.
class BitField {
public:
    BitField() = default;
    BitField(size_t first_bit, unsigned bits)
        : word_(first_bit / 64),
          last_word_((first_bit + bits - 1) / 64),
          skipped_(first_bit % 64),
          spare_(64 - bits) {}

    uint64_t get(const uint64_t* record) const {
        return (record[word_] << skipped_ | record[last_word_] >> 1 >> (63 - skipped_)) >> spare_;
    }
    bool is_in_one_word() const { return word_ == last_word_; }
    // This is quicker than get(), for such a field.
    uint64_t get_from_one_word(const uint64_t* record) const {
        return record[word_] >> (spare_ - skipped_) & UINT64_MAX >> spare_;
    }
    // The field must be 0. The bits of `value` that do not fit are dropped.
    void put(uint64_t* record, uint64_t value) const {
        record[word_] |= value << spare_ >> skipped_;
        record[last_word_] |= value << spare_ << 1 << (63 - skipped_);
    }

    // These two are for a field that sorts the largest first.
    uint64_t get_inverted(const uint64_t* record) const {
        return get(record) ^ UINT64_MAX >> spare_;
    }
    void put_inverted(uint64_t* record, uint64_t value) const { put(record, ~value); }

private:
    size_t word_ = 0;
    size_t last_word_ = 0;
    unsigned skipped_ = 0;
    unsigned spare_ = 0;
};

}  // namespace perfx
