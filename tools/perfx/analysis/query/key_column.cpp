// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/key_column.h"

#include "base/sharded/shared_numbers.h"
#include "base/sharded/slices.h"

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

// What a comparison will match must be one row here, or a call chain could count twice.
bool KeyColumn::merges_by_name() const {
    return key_.is(SortKey::merged_by_name) || naming_.options.comparable;
}

std::string KeyColumn::name_to_merge_by(const KeyWords& words) const {
    Cell cell = key_.cell(naming_, words);
    auto* name = std::get_if<std::string>(&cell.value);
    return std::move(name != nullptr ? *name : cell.text);
}

uint32_t KeyColumn::number_of_name(std::string name, const KeyWords& words) {
    const auto [entry, is_new] = by_name_.try_emplace(std::move(name), words_.size());
    if (is_new)
        words_.push_back(words);
    // Which of those with one name stands for them must not depend on which came first.
    words_[entry->second] = std::min(words_[entry->second], words);
    return entry->second;
}

uint32_t KeyColumn::number_of(const uint64_t* words) {
    uint64_t& successor = *successors_[{words, key_.word_count}];
    if (successor == 0) {
        KeyWords padded{};
        std::copy_n(words, key_.word_count, padded.begin());
        if (merges_by_name()) {
            successor = uint64_t{number_of_name(name_to_merge_by(padded), padded)} + 1;
        } else {
            words_.push_back(padded);
            successor = words_.size();
        }
    }
    return static_cast<uint32_t>(successor - 1);
}

LargeVector<uint32_t> KeyColumn::number_all(
    size_t count, const std::function<bool(size_t, uint64_t*)>& write_words) {
    const unsigned jobs = naming_.session.options().read.jobs;
    NumberedKeys found = number_keys(count, key_.word_count, jobs, write_words);
    std::vector<KeyWords> distinct(found.items.size());
    Slices(distinct.size(), jobs).for_each_item([&](size_t i) {
        write_words(found.items[i], distinct[i].data());
    });
    if (!merges_by_name() || distinct.empty()) {
        words_ = std::move(distinct);
        return std::move(found.numbers);
    }
    std::vector<std::string> names(distinct.size());
    parallel_in_batches(names.size(), jobs,
                        [&](size_t i) { names[i] = name_to_merge_by(distinct[i]); });
    std::vector<uint32_t> merged(distinct.size());
    for (size_t i = 0; i < distinct.size(); i++)
        merged[i] = number_of_name(std::move(names[i]), distinct[i]);
    Slices(count, jobs).for_each_item([&](size_t item) {
        found.numbers[item] = merged[found.numbers[item]];
    });
    return std::move(found.numbers);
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
    sort_in_buckets(std::span(order), jobs, [&](const auto& left, const auto& right) {
        if (left.first != right.first)
            return left.first < right.first;
        const auto all = [&](uint32_t i) {
            return std::tie(cells[i].value, cells[i].identity, cells[i].text, words_[used[i]]);
        };
        return all(left.second) < all(right.second);
    });
    std::vector<Cell> sorted(cells.size());
    Slices(order.size(), jobs).for_each_item([&](size_t place) {
        indexes[used[order[place].second]] = static_cast<uint32_t>(place);
        sorted[place] = std::move(cells[order[place].second]);
    });
    Slices(numbers.size(), jobs, size_t{1} << 16).for_each_item([&](size_t i) {
        numbers[i] = indexes[numbers[i]];
    });
    return sorted;
}

}  // namespace perfx
