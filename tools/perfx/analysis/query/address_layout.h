// SPDX-License-Identifier: GPL-2.0
// How a row of a report by data address is packed, so that rows sort as plain integers.
//
// A row is these fields, each as wide as this recording needs. That is three words for the default
// keys of `mem report`:
//
//   | family | ~sums that order | a field for each key | ~other sums | padding | events |
//
// A key's field is the index of its cell among the sorted cells. An address key has two fields: the
// address, and the rank of its place. The family is an event, or all the events of an SPE trace,
// and the last field has a bit for each event of the family that has this row.
#pragma once

#include "analysis/query/address_counts.h"
#include "analysis/spill/bit_field.h"

namespace perfx {

struct AddressLayout {
    struct Key {
        // The number of values that `rank` can have.
        size_t rank_count() const { return is_address ? places.size() : cells.size(); }

        BitField rank;
        // An address key has only the cells that have names.
        std::vector<Cell> cells;
        bool is_address = false;
        BitField address;
        // These two are by rank. A place with no name has no_index for its cell.
        std::vector<AddressPlace> places;
        std::vector<uint32_t> cell_of_place;
    };

    // The first event of the event's family.
    uint32_t family_of(uint32_t event) const { return std::min(event, first_traced); }
    uint32_t events_in(const uint64_t* row) const {
        return static_cast<uint32_t>(row[width - 1]) & events_mask;
    }

    // The number of words in a row.
    size_t width = 0;
    // The events from this one on are those of an SPE trace.
    uint32_t first_traced = 0;
    uint32_t events_mask = 0;
    BitField family, samples, period;
    // In the order of Query::keys().
    std::vector<Key> keys;
};

// Names the groups, lays out the rows, and then turns entries into the keys of rows.
class RowPacker {
public:
    RowPacker(AddressCounts& counts, const Query& query, const Naming& naming);

    const std::shared_ptr<AddressLayout>& layout() const { return layout_; }

    // This is a SumPiles::Translate. A node's key is a row without its sums and events, and its
    // tag is the events.
    void operator()(const uint64_t* const* entries, size_t count, uint64_t* nodes) const;

private:
    // These two return the rank of each group in the key's column.
    std::vector<uint32_t> name_cells(size_t column, std::vector<const uint64_t*>& words,
                                     const Naming& naming);
    std::vector<uint32_t> name_places(size_t kind, const Naming& naming);
    void lay_out(const Query& query);

    AddressCounts& counts_;
    std::shared_ptr<AddressLayout> layout_ = std::make_shared<AddressLayout>();
    // For each kind of group, and each group of it: a row with only that group's fields.
    std::vector<std::vector<uint64_t>> fields_;
};

}  // namespace perfx
