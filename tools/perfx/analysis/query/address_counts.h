// SPDX-License-Identifier: GPL-2.0
// Pass 2 of a report by data address: each sample becomes an entry of about three words.
//
// Only the addresses take many values. All other words of the keys go into groups, and an entry has
// just the groups' numbers: one for the keys of the code, one for the events and the remaining
// keys, and for each address key a place. A place is what the addresses of one mapping share.
//
//   | code | period | place | rest | address |      with one address key; 32 or 64 bits each
#pragma once

#include "analysis/query/counts.h"
#include "analysis/spill/sum_piles.h"
#include "analysis/spill/word_groups.h"

namespace perfx {

// The words of an address key, without the address. An address with a name has a place to itself.
struct AddressPlace {
    enum Word : size_t { form, distance, first, detail, word_count };

    // `form` has the letter of a bare address, and these flags.
    static constexpr uint64_t named_flag = 1 << 8;
    // The key has a middle word that is at least the address. `distance` is from the address to it.
    static constexpr uint64_t above_flag = 1 << 9;

    bool is_named() const { return (words[form] & named_flag) != 0; }
    // For a place with a name, whose `detail` is its address.
    KeyWords key_words(const SortKey& key) const;
    // For any other place, whose `detail` is what the key has added to the address.
    BareAddress bare(uint64_t last_word) const {
        return {last_word - words[detail], static_cast<char>(words[form] & UINT8_MAX)};
    }
    // Orders the places of one address as their keys' words do, from the last word to the first.
    auto rank() const {
        return std::tuple(words[form] & above_flag, words[distance], words[first], words[detail]);
    }

    std::array<uint64_t, word_count> words;
};

class AddressCounts {
public:
    // The first groups. The places follow.
    enum Group : size_t { code, rest, first_place };

    // What the rows' fields must be wide enough for.
    struct Bounds {
        void add_period(uint64_t more) {
            period = period + more < more ? UINT64_MAX : period + more;
        }

        uint64_t samples = 0;
        // It stops at the largest value.
        uint64_t period = 0;
        // For each address key, the bits that any of its addresses has.
        std::vector<uint64_t> address_bits;
    };

    // One thread's way to add samples.
    class Writer {
    public:
        explicit Writer(AddressCounts& counts);

        void add(const Point& point, EventChoice events, uint64_t period);
        // One thread at a time may call this.
        void finish();

    private:
        static constexpr size_t batch_size = WordGroups::Cache::batch_size;

        struct KeyCall {
            void (*words)(const Point& point, uint64_t* out);
            // Where its words start among a sample's.
            size_t start;
        };
        struct Lookup {
            WordGroups::Cache cache;
            size_t start;
        };

        void flush();

        AddressCounts& counts_;
        // No address key has a text.
        const std::vector<std::string> no_texts_;
        const Naming naming_;
        std::vector<KeyCall> calls_;
        // For each group.
        std::vector<Lookup> lookups_;
        // A batch of samples, each its period and then the words of the groups' keys.
        std::vector<uint64_t> samples_;
        size_t stride_ = 1;
        size_t count_ = 0;
        std::vector<uint64_t> entries_;
        SumPiles::Writer piles_;
        Bounds bounds_;
    };

    AddressCounts(const Session& session, const Query& query);

    static uint32_t group_in(const uint64_t* entry, size_t group) {
        return static_cast<uint32_t>(entry[(group + 1) / 2] >> ((group + 1) % 2 * 32));
    }
    // An entry's addresses start at this word.
    size_t first_address_word() const { return groups.size() / 2 + 1; }

    const Session& session;
    const KeyOptions options;
    const std::vector<const SortKey*> keys;
    // For each group, the indexes of its keys. The words of `rest` start with an EventChoice.
    const std::vector<std::vector<size_t>> columns;
    // Each is null once it has been named.
    std::vector<std::unique_ptr<WordGroups>> groups;
    const std::shared_ptr<BlockStore> store;
    SumPiles piles;
    Bounds bounds;
};

}  // namespace perfx
