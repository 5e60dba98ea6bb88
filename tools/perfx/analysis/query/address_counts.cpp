// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/address_counts.h"

namespace perfx {
namespace {

using GroupColumns = std::vector<std::vector<size_t>>;

GroupColumns columns_by_group(const std::vector<const SortKey*>& keys) {
    GroupColumns columns(AddressCounts::first_place);
    for (size_t i = 0; i < keys.size(); i++) {
        if (keys[i]->bare != nullptr)
            columns.push_back({i});
        else
            columns[keys[i]->is(SortKey::of_code) ? AddressCounts::code : AddressCounts::rest]
                .push_back(i);
    }
    return columns;
}

std::vector<std::unique_ptr<WordGroups>> make_groups(const std::vector<const SortKey*>& keys,
                                                     const GroupColumns& columns, unsigned jobs) {
    std::vector<std::unique_ptr<WordGroups>> groups;
    for (size_t group = 0; group < columns.size(); group++) {
        // The events are not exact, as an SPE record counts toward the rows of several.
        std::vector<bool> is_exact(group == AddressCounts::rest ? 1 : 0, false);
        for (const size_t column : columns[group]) {
            const SortKey& key = *keys[column];
            is_exact.insert(is_exact.end(),
                            key.bare != nullptr ? AddressPlace::word_count : key.word_count,
                            !key.is(SortKey::merged_by_name));
        }
        groups.push_back(std::make_unique<WordGroups>(std::move(is_exact), jobs));
    }
    return groups;
}

// Writes the words of the AddressPlace for the key's `words`, and returns the last of those.
uint64_t write_place(const SortKey& key, const uint64_t* words, const Naming& naming,
                     uint64_t* place) {
    static_assert(max_key_words == 3);
    const uint64_t last = words[key.word_count - 1];
    const uint64_t middle = key.word_count > 2 ? words[1] : last;
    const std::optional<BareAddress> bare = key.bare(naming, words);
    place[AddressPlace::form] =
        (middle >= last ? AddressPlace::above_flag : 0) |
        (bare ? static_cast<uint8_t>(bare->mode) : AddressPlace::named_flag);
    place[AddressPlace::distance] = middle - last;
    place[AddressPlace::first] = key.word_count > 1 ? words[0] : 0;
    place[AddressPlace::detail] = bare ? last - bare->value : last;
    return last;
}

}  // namespace

KeyWords AddressPlace::key_words(const SortKey& key) const {
    KeyWords all = {words[first], key.word_count > 2 ? words[detail] + words[distance] : 0};
    all[key.word_count - 1] = words[detail];
    return all;
}

AddressCounts::AddressCounts(const Session& of_session, const Query& query)
    : session(of_session),
      options(query.key_options),
      keys(query.keys()),
      columns(columns_by_group(keys)),
      groups(make_groups(keys, columns, session.options().read.jobs)),
      store(std::make_shared<BlockStore>(SpillBudget(session.options().read.jobs))),
      piles(*store, first_address_word() + groups.size() - first_place),
      bounds{.address_bits = std::vector<uint64_t>(groups.size() - first_place)} {}

AddressCounts::Writer::Writer(AddressCounts& counts)
    : counts_(counts),
      naming_{counts.options, counts.session, no_texts_},
      entries_(batch_size * (counts.first_address_word() + counts.groups.size() - first_place)),
      piles_(counts.piles),
      bounds_{.address_bits = std::vector<uint64_t>(counts.groups.size() - first_place)} {
    const size_t cache_bytes = counts.store->budget().thread_bytes / 2;
    for (size_t group = 0; group < counts.groups.size(); group++) {
        lookups_.push_back({{*counts.groups[group], cache_bytes}, stride_});
        stride_ += group == rest ? 1 : 0;
        for (const size_t column : counts.columns[group]) {
            const SortKey& key = *counts.keys[column];
            calls_.push_back({key.words, std::exchange(stride_, stride_ + key.word_count)});
        }
    }
    samples_.resize(batch_size * stride_);
}

// The pass inlines all that it can see into its loop, and this would only crowd that.
[[gnu::noinline]] void AddressCounts::Writer::add(const Point& point, EventChoice events,
                                                  uint64_t period) {
    uint64_t* const words = samples_.data() + count_ * stride_;
    words[0] = period;
    words[lookups_[rest].start] = events.word;
    for (const KeyCall& call : calls_)
        call.words(point, words + call.start);
    if (++count_ == batch_size)
        flush();
}

[[gnu::noinline]] void AddressCounts::Writer::flush() {
    const size_t count = std::exchange(count_, 0), stride = stride_,
                 width = entries_.size() / batch_size;
    const uint64_t* const samples = samples_.data();
    uint64_t* const entries = entries_.data();
    std::array<WordGroups::Found, batch_size> of_code, of_rest, of_place;
    std::array<uint64_t, batch_size> hashes;
    lookups_[code].cache.find(samples + lookups_[code].start, stride, count, of_code.data());
    lookups_[rest].cache.find(samples + lookups_[rest].start, stride, count, of_rest.data());
    for (size_t i = 0; i < count; i++) {
        entries[i * width] = uint64_t{of_code[i].number} << 32;
        entries[i * width + 1] = of_rest[i].number;
        hashes[i] = uint64_t{of_code[i].hash} << 32 | of_rest[i].hash;
    }

    for (size_t group = first_place; group < lookups_.size(); group++) {
        const SortKey& key = *counts_.keys[counts_.columns[group][0]];
        const uint64_t* const words = samples + lookups_[group].start;
        uint64_t* const addresses = entries + counts_.first_address_word() + (group - first_place);
        std::array<uint64_t, batch_size * AddressPlace::word_count> places;
        uint64_t bits = 0;
        for (size_t i = 0; i < count; i++) {
            const uint64_t address = write_place(key, words + i * stride, naming_,
                                                 places.data() + i * AddressPlace::word_count);
            addresses[i * width] = address;
            hashes[i] = mix_words(hashes[i], &address, 1);
            bits |= address;
        }
        bounds_.address_bits[group - first_place] |= bits;
        lookups_[group].cache.find(places.data(), AddressPlace::word_count, count, of_place.data());
        for (size_t i = 0; i < count; i++) {
            uint64_t& pair = entries[i * width + (group + 1) / 2];
            pair = group % 2 == 0 ? pair | uint64_t{of_place[i].number} << 32 : of_place[i].number;
        }
    }

    bounds_.samples += count;
    for (size_t i = 0; i < count; i++) {
        bounds_.add_period(samples[i * stride]);
        piles_.add(entries + i * width, hashes[i], samples[i * stride]);
    }
}

void AddressCounts::Writer::finish() {
    flush();
    piles_.finish();
    Bounds& all = counts_.bounds;
    all.samples += bounds_.samples;
    all.add_period(bounds_.period);
    for (size_t i = 0; i < all.address_bits.size(); i++)
        all.address_bits[i] |= bounds_.address_bits[i];
}

}  // namespace perfx
