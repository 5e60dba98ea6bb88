// SPDX-License-Identifier: GPL-2.0
#include "analysis/key_column.h"

#include <numeric>

#include "base/parallel.h"

namespace perfx {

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
    constexpr uint32_t unused = UINT32_MAX;
    constexpr size_t batch = 256;
    std::vector<uint32_t> places(words_.size(), unused), used;
    for (const uint32_t number : numbers) {
        if (std::exchange(places[number], 0) == unused)
            used.push_back(number);
    }
    std::vector<Cell> cells(used.size());
    parallel_for((used.size() + batch - 1) / batch, jobs, [&](size_t part, unsigned) {
        for (size_t i = part * batch; i < std::min(used.size(), (part + 1) * batch); i++)
            cells[i] = key_.cell(naming_, words_[used[i]]);
    });

    std::vector<uint32_t> order(used.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](uint32_t a, uint32_t b) {
        const auto by_value = cells[a].value <=> cells[b].value;
        if (by_value != 0)
            return key_.is(SortKey::largest_first) ? by_value > 0 : by_value < 0;
        return std::tie(cells[a].identity, cells[a].text, words_[used[a]]) <
               std::tie(cells[b].identity, cells[b].text, words_[used[b]]);
    });
    std::vector<Cell> sorted;
    sorted.reserve(cells.size());
    for (const uint32_t i : order) {
        places[used[i]] = static_cast<uint32_t>(sorted.size());
        sorted.push_back(std::move(cells[i]));
    }
    for (uint32_t& number : numbers)
        number = places[number];
    return sorted;
}

}  // namespace perfx
