// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/row_groups.h"

#include "base/sharded/slices.h"

namespace perfx {

RowGroups::RowGroups(const Naming& naming, const Query& query, const SampleCounts& counts,
                     std::span<const ShardedTable::Entry> entries)
    : query_(query),
      counts_(counts),
      entries_(entries),
      jobs_(naming.session.options().read.jobs),
      with_callers_(query.callers_have_rows()) {
    if (with_callers_)
        find_frames_with_rows();
    const size_t code_items = entries.size() + frame_has_row_.size();
    size_t first_word = 1;
    for (const SortKey* key : query.keys()) {
        const bool is_of_code = key->is(SortKey::of_code);
        (is_of_code ? code_ : rest_).columns.push_back(columns_.size());
        const auto write_words = [&](size_t item, uint64_t* words) {
            if (item < entries.size())
                std::copy_n(entries[item].key().data() + first_word, key->word_count, words);
            else if (has_words(item))
                std::copy_n(
                    words_of_code(*key, counts.frames[item - entries.size()], query.key_options)
                        .data(),
                    key->word_count, words);
            return has_words(item);
        };
        numbers_.push_back(columns_.emplace_back(*key, naming)
                               .number_all(is_of_code ? code_items : entries.size(), write_words));
        columns_.back().close();
        first_word += key->word_count;
    }
    number(code_, code_items);
    number(rest_, entries.size());
}

// Another event's frames must not be named here, since one of them could stand for a name.
void RowGroups::find_frames_with_rows() {
    if (entries_.size() == counts_.table.size()) {
        frame_has_row_.assign(counts_.frame_is_picked.begin(), counts_.frame_is_picked.end());
        return;
    }
    frame_has_row_.resize(counts_.frames.size());
    Slices(entries_.size(), jobs_).for_each([&](const Slice& slice) {
        std::vector<uint32_t> frames;
        for (size_t entry = slice.first; entry < slice.end; entry++) {
            list_frames(entry, frames);
            for (const uint32_t frame : frames) {
                const std::atomic_ref has_row(frame_has_row_[frame]);
                if (has_row.load(std::memory_order_relaxed) == 0 && counts_.frame_is_picked[frame])
                    has_row.store(1, std::memory_order_relaxed);
            }
        }
    });
}

void RowGroups::number(Group& group, size_t items) {
    if (group.columns.empty()) {
        group.keys.numbers.resize(items);
    } else if (group.columns.size() == 1) {
        group.keys.numbers = std::move(numbers_[group.columns[0]]);
    } else {
        const size_t size = (group.columns.size() + 1) / 2;
        group.keys = number_keys(items, size, jobs_, [&](size_t item, uint64_t* words) {
            std::fill_n(words, size, 0);
            for (size_t i = 0; i < group.columns.size(); i++)
                words[i / 2] |= uint64_t{numbers_[group.columns[i]][item]} << (i % 2 * 32);
            return has_words(item);
        });
    }
}

uint32_t RowGroups::number_in(size_t column, uint64_t row) const {
    const bool is_of_code = columns_[column].key().is(SortKey::of_code);
    const Group& group = is_of_code ? code_ : rest_;
    const auto number = static_cast<uint32_t>(is_of_code ? row : row >> 32);
    return group.columns.size() == 1 ? number : numbers_[column][group.keys.items[number]];
}

void RowGroups::list_frames(size_t entry, std::vector<uint32_t>& frames) const {
    frames.clear();
    if (with_callers_ || query_.call_graph)
        counts_.stacks.append_frames(entries_[entry].key().back(), frames);
    if (query_.call_graph && query_.call_graph->callers_first)
        std::ranges::reverse(frames);
}

}  // namespace perfx
