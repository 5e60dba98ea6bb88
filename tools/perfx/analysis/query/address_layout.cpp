// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/address_layout.h"

#include "analysis/query/key_column.h"
#include "base/sharded/slices.h"

namespace perfx {

RowPacker::RowPacker(AddressCounts& counts, const Query& query, const Naming& naming)
    : counts_(counts) {
    AddressLayout& layout = *layout_;
    layout.keys.resize(counts.keys.size());
    std::vector<std::vector<uint32_t>> ranks(counts.keys.size());
    std::vector<EventChoice> events;
    std::vector<size_t> group_counts;
    for (size_t kind = 0; kind < AddressCounts::first_place; kind++) {
        std::vector<const uint64_t*> words = counts.groups[kind]->list();
        group_counts.push_back(words.size());
        for (size_t i = 0; kind == AddressCounts::rest && i < words.size(); i++)
            events.push_back({*words[i]++});
        for (const size_t column : counts.columns[kind])
            ranks[column] = name_cells(column, words, naming);
        counts.groups[kind] = nullptr;
    }
    for (size_t kind = AddressCounts::first_place; kind < counts.groups.size(); kind++) {
        const std::vector<uint32_t>& own = ranks[counts.columns[kind][0]] =
            name_places(kind, naming);
        group_counts.push_back(own.size());
    }

    lay_out(query);
    for (size_t kind = 0; kind < counts.groups.size(); kind++) {
        std::vector<uint64_t>& rows = fields_.emplace_back(group_counts[kind] * layout.width);
        for (const size_t column : counts.columns[kind]) {
            for (size_t group = 0; group < group_counts[kind]; group++)
                layout.keys[column].rank.put(&rows[group * layout.width], ranks[column][group]);
        }
    }
    for (size_t group = 0; group < events.size(); group++) {
        uint64_t* row = &fields_[AddressCounts::rest][group * layout.width];
        const uint32_t first = events[group].first(), family = layout.family_of(first);
        layout.family.put(row, family);
        row[layout.width - 1] |= events[group].set() << (first - family);
    }
}

// It also moves each of `words` on to the next key.
std::vector<uint32_t> RowPacker::name_cells(size_t column, std::vector<const uint64_t*>& words,
                                            const Naming& naming) {
    const SortKey& key = *counts_.keys[column];
    KeyColumn named(key, naming);
    const auto numbers = named.number_all(words.size(), [&](size_t item, uint64_t* into) {
        std::copy_n(words[item], key.word_count, into);
        return true;
    });
    for (const uint64_t*& own : words)
        own += key.word_count;
    std::vector<uint32_t> ranks(numbers.begin(), numbers.end());
    layout_->keys[column].cells = named.name_and_sort(ranks, counts_.store->budget().jobs);
    return ranks;
}

std::vector<uint32_t> RowPacker::name_places(size_t kind, const Naming& naming) {
    const size_t column = counts_.columns[kind][0];
    const SortKey& key = *counts_.keys[column];
    AddressLayout::Key& own = layout_->keys[column];
    own.is_address = true;
    // There can be millions of places with names, so each step frees what it has used up.
    std::vector<uint32_t> ranks;
    {
        std::vector<std::pair<AddressPlace, size_t>> sorted;
        for (const uint64_t* words : counts_.groups[kind]->list())
            sorted.push_back({{{words[0], words[1], words[2], words[3]}}, sorted.size()});
        counts_.groups[kind] = nullptr;
        sort_in_buckets(std::span(sorted), counts_.store->budget().jobs,
                        [](const auto& left, const auto& right) {
                            return left.first.rank() < right.first.rank();
                        });
        ranks.resize(sorted.size());
        own.places.reserve(sorted.size());
        for (const auto& [place, group] : sorted) {
            ranks[group] = static_cast<uint32_t>(own.places.size());
            own.places.push_back(place);
        }
    }

    KeyColumn named(key, naming);
    std::vector<uint32_t> cells;
    for (const AddressPlace& place : own.places) {
        if (place.is_named())
            cells.push_back(named.number_of(place.key_words(key).data()));
    }
    named.close();
    own.cells = named.name_and_sort(cells, counts_.store->budget().jobs);
    const uint32_t* cell = cells.data();
    for (const AddressPlace& place : own.places)
        own.cell_of_place.push_back(place.is_named() ? *cell++ : no_index);
    return ranks;
}

void RowPacker::lay_out(const Query& query) {
    AddressLayout& layout = *layout_;
    const Session& session = counts_.session;
    const auto event_count = static_cast<uint32_t>(session.recording().events.all().size());
    const auto& trace = session.spe();
    layout.first_traced = trace ? trace->first_event() : event_count;

    size_t used = 0;
    const auto field_for = [&](uint64_t largest) {
        const auto bits = static_cast<unsigned>(std::bit_width(largest | 1));
        return BitField(std::exchange(used, used + bits), bits);
    };
    std::array<bool, sum::period + 1> is_placed{};
    const auto place_sum = [&](size_t which) {
        if (std::exchange(is_placed.at(which), true))
            return;
        if (which == sum::samples)
            layout.samples = field_for(counts_.bounds.samples);
        else
            layout.period = field_for(counts_.bounds.period);
    };

    layout.family = field_for(layout.first_traced);
    // The figures after the keys decide nothing.
    for (size_t i = 0; query.order[i].figure != nullptr; i++)
        place_sum(query.order[i].figure->sum);
    size_t addresses = 0;
    for (AddressLayout::Key& key : layout.keys) {
        if (key.is_address)
            key.address = field_for(counts_.bounds.address_bits[addresses++]);
        key.rank = field_for(std::max<size_t>(key.rank_count(), 1) - 1);
    }
    place_sum(sum::samples);
    place_sum(sum::period);

    const uint32_t event_bits = std::max(event_count - layout.first_traced, 1U);
    layout.events_mask = (1U << event_bits) - 1;
    layout.width = std::max<size_t>((used + event_bits + 63) / 64, 2);
}

void RowPacker::operator()(const uint64_t* const* entries, size_t count, uint64_t* nodes) const {
    const AddressLayout& layout = *layout_;
    with_width(layout.width, [&](auto width) {
        const size_t stride = width + SumTable::extra_words;
        const uint64_t* const codes = fields_[AddressCounts::code].data();
        const uint64_t* const rests = fields_[AddressCounts::rest].data();
        const uint64_t events_mask = layout.events_mask;
        for (size_t i = 0; i < count; i++) {
            uint64_t* const node = nodes + i * stride;
            const uint64_t* code =
                codes + AddressCounts::group_in(entries[i], AddressCounts::code) * width;
            const uint64_t* rest =
                rests + AddressCounts::group_in(entries[i], AddressCounts::rest) * width;
#pragma GCC unroll 4
            for (size_t word = 0, words = width; word < words; word++)
                node[word] = code[word] | rest[word];
            node[width + SumTable::tag] = node[width - 1] & events_mask;
            node[width - 1] &= ~events_mask;
        }
        size_t address_word = counts_.first_address_word();
        for (size_t kind = AddressCounts::first_place; kind < fields_.size();
             kind++, address_word++) {
            const BitField address = layout.keys[counts_.columns[kind][0]].address;
            const uint64_t* const places = fields_[kind].data();
            for (size_t i = 0; i < count; i++) {
                uint64_t* const node = nodes + i * stride;
                const uint64_t* place = places + AddressCounts::group_in(entries[i], kind) * width;
#pragma GCC unroll 4
                for (size_t word = 0, words = width; word < words; word++)
                    node[word] |= place[word];
                address.put(node, entries[i][address_word]);
            }
        }
    });
}

}  // namespace perfx
