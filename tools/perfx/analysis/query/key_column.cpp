// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/key_column.h"

#include "base/parallel.h"

namespace perfx {
namespace {

using RoughRank = std::pair<uint64_t, uint64_t>;

// Orders most values without a look at them: a count by itself, and a text by its start, which
// is long enough for a user's address.
RoughRank rough_rank(const Value& value) {
    if (const auto* count = std::get_if<uint64_t>(&value))
        return {*count, 0};
    const auto* text = std::get_if<std::string>(&value);
    const auto word_at = [&](size_t first) {
        uint64_t word = 0;
        for (size_t i = first; text != nullptr && i < first + sizeof(word); i++)
            word = word << 8 | (i < text->size() ? static_cast<uint8_t>((*text)[i]) : 0);
        return word;
    };
    return {word_at(0), word_at(8)};
}

}  // namespace

uint32_t KeyColumn::number_of(const uint64_t* words) {
    uint64_t& successor = *successors_[{words, key_.word_count}];
    if (successor == 0) {
        KeyWords padded{};
        std::copy_n(words, key_.word_count, padded.begin());
        auto number = static_cast<uint32_t>(words_.size());
        // What a comparison will match must be one row here, or a call chain could count twice.
        if (key_.is(SortKey::merged_by_name) || naming_.options.comparable) {
            const Cell cell = key_.cell(naming_, padded);
            const auto* name = std::get_if<std::string>(&cell.value);
            number = by_name_.emplace(name != nullptr ? *name : cell.text, number).first->second;
        }
        if (number == words_.size())
            words_.push_back(padded);
        // Which of those with one name stands for them must not depend on which came first.
        else if (naming_.options.comparable)
            words_[number] = std::min(words_[number], padded);
        successor = number + 1;
    }
    return static_cast<uint32_t>(successor - 1);
}

std::vector<Cell> KeyColumn::name_and_sort(std::span<uint32_t> numbers, unsigned jobs) const {
    std::vector<uint32_t> indexes(words_.size(), no_index), used;
    for (const uint32_t number : numbers) {
        if (std::exchange(indexes[number], 0) == no_index)
            used.push_back(number);
    }
    std::vector<Cell> cells(used.size());
    std::vector<std::pair<RoughRank, uint32_t>> order(used.size());
    const bool largest_first = key_.is(SortKey::largest_first);
    parallel_in_batches(used.size(), jobs, [&](size_t i) {
        cells[i] = key_.cell(naming_, words_[used[i]]);
        const KeyWords& words = words_[used[i]];
        const RoughRank rank = key_.bare != nullptr && !naming_.options.comparable
                                   ? RoughRank(words[key_.word_count - 1], words[0])
                                   : rough_rank(cells[i].value);
        order[i] = {largest_first ? RoughRank(~rank.first, ~rank.second) : rank, i};
    });
    std::sort(order.begin(), order.end(), [&](const auto& left, const auto& right) {
        if (left.first != right.first)
            return left.first < right.first;
        const auto all = [&](uint32_t i) {
            return std::tie(cells[i].value, cells[i].identity, cells[i].text, words_[used[i]]);
        };
        return all(left.second) < all(right.second);
    });
    std::vector<Cell> sorted;
    sorted.reserve(cells.size());
    for (const auto& [rank, i] : order) {
        indexes[used[i]] = static_cast<uint32_t>(sorted.size());
        sorted.push_back(std::move(cells[i]));
    }
    for (uint32_t& number : numbers)
        number = indexes[number];
    return sorted;
}

}  // namespace perfx
