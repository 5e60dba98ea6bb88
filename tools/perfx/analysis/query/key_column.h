// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <span>

#include "analysis/query/sort_keys.h"
#include "base/key_table.h"

namespace perfx {

// Stands for a row, cell or entry that there is not, or not yet.
inline constexpr uint32_t no_index = UINT32_MAX;

// Numbers the distinct values of one sort key, and later names and sorts them.
class KeyColumn {
public:
    KeyColumn(const SortKey& key, const Naming& naming) : key_(key), naming_(naming) {}

    const SortKey& key() const { return key_; }

    // `words` has the key's word count.
    uint32_t number_of(const uint64_t* words);
    // Takes the place of number_of() for `count` items at once, and works on all threads. An item
    // has no value, and no number, if `write_words(item, words)` returns false.
    LargeVector<uint32_t> number_all(size_t count,
                                     const std::function<bool(size_t, uint64_t*)>& write_words);
    // Frees what number_of() needs, which may not be called again.
    void close() {
        successors_ = KeyTable(1);
        by_name_ = decltype(by_name_)();
    }

    // Names only these numbers, and replaces each with an index into the result, which is sorted.
    std::vector<Cell> name_and_sort(std::span<uint32_t> numbers, unsigned jobs) const;

private:
    bool merges_by_name() const;
    std::string name_to_merge_by(const KeyWords& words) const;
    uint32_t number_of_name(std::string name, const KeyWords& words);

    const SortKey& key_;
    const Naming& naming_;
    KeyTable successors_{1};
    std::vector<KeyWords> words_;
    std::unordered_map<std::string, uint32_t> by_name_;
};

}  // namespace perfx
