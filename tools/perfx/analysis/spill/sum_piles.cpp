// SPDX-License-Identifier: GPL-2.0
#include "analysis/spill/sum_piles.h"

#include <algorithm>
#include <bit>

namespace perfx {
namespace {

constexpr size_t first_compaction = 1024;

size_t parts_of(size_t count, size_t each) {
    return (count + each - 1) / each;
}

}  // namespace

SumPiles::Writer::Writer(SumPiles& piles)
    : width_(piles.width_),
      shift_(64 - std::countr_zero(piles.pile_count())),
      buffers_(piles.pile_count(),
               [this, &piles](size_t pile, RecordWords words, size_t records) {
                   Part& part = piles.piles_[pile];
                   if (part.add(words, records) >= part.compact_at)
                       piles.compact(part, table_);
               }),
      table_(width_) {}

SumPiles::SumPiles(BlockStore& store, size_t width) : store_(store), width_(width) {
    for (size_t i = 0; i < store.budget().shared_piles; i++)
        piles_.emplace_back(store).compact_at = first_compaction;
}

template <typename Visit>
void SumPiles::drain_as_nodes(Pile& pile, const Translate& translate, size_t node_width,
                              const Visit& visit) const {
    const size_t stride = node_width + SumTable::extra_words, width = width_;
    std::vector<uint64_t> nodes(SumTable::batch_size * stride);
    // The last one is where the batch ends.
    std::array<const uint64_t*, SumTable::batch_size + 1> entries{};
    pile.drain([&](RecordWords words) {
        for (const uint64_t *next = words.data(), *end = next + words.size(); next < end;) {
            size_t count = 0;
            for (uint64_t* sums = nodes.data() + node_width;
                 count < SumTable::batch_size && next < end; sums += stride) {
                entries[count++] = next;
                sums[SumTable::samples] = 1;
                sums[SumTable::period] = next[0] & has_sums;
                next += width;
                if (sums[SumTable::period] == has_sums) {
                    sums[SumTable::samples] = *next++;
                    sums[SumTable::period] = *next++;
                }
            }
            entries[count] = next;
            translate(entries.data(), count, nodes.data());
            visit(entries.data(), nodes.data(), count);
        }
    });
}

void SumPiles::compact(Part& part, SumTable& table) {
    // The other threads go on adding to the pile meanwhile, and none of them compacts it.
    Pile taken(store_);
    {
        const std::lock_guard lock(part.mutex);
        if (part.pile.size() < part.compact_at)
            return;
        part.compact_at = SIZE_MAX;
        std::swap(taken, part.pile);
    }
    const size_t before = taken.size(), width = width_;
    const size_t most = store_.budget().records_at_once(SumTable::bytes_for_node(width));
    table.reset(std::min(before, most));
    const auto copy_keys = [&](const uint64_t* const* entries, size_t count, uint64_t* nodes) {
        for (size_t i = 0; i < count; i++, nodes += width + SumTable::extra_words) {
            copy_words(entries[i], width, nodes);
            nodes[0] &= ~has_sums;
        }
    };
    drain_as_nodes(taken, copy_keys, width,
                   [&](const uint64_t* const*, const uint64_t* nodes, size_t count) {
                       table.add(nodes, count);
                   });

    const std::lock_guard lock(part.mutex);
    for (size_t i = 0; i < table.size(); i++) {
        const uint64_t* node = table.node(i);
        write_entry(node, width, node[width + SumTable::samples], node[width + SumTable::period],
                    [&](size_t words) { return part.pile.extend(words); });
    }
    const bool has_paid = table.size() <= before / 2;
    const size_t next = std::max(table.size() * (has_paid ? 3 : 16), first_compaction);
    // A pile with more keys than a thread's table may hold is left to add_up().
    if (table.size() <= most / (has_paid ? 2 : 4))
        part.compact_at = std::min(next, most);
}

void SumPiles::add_up(size_t pile, const Translate& translate, size_t node_width, SumTable& table,
                      const std::function<void()>& visit) {
    add_up(piles_[pile].pile, SIZE_MAX, translate, node_width, table, visit);
}

// No hash divides the entries of one key. So `parts` limits how finely the pile is dealt out, to
// what would do if all its keys differed. What is then still large has few keys, and fits.
void SumPiles::add_up(Pile& pile, size_t parts, const Translate& translate, size_t node_width,
                      SumTable& table, const std::function<void()>& visit) {
    const size_t most = store_.budget().records_at_once(SumTable::bytes_for_node(node_width));
    parts = std::min(parts, parts_of(pile.size(), most));
    if (parts <= 1) {
        table.reset(std::min(pile.size(), most + most / 8));
        drain_as_nodes(pile, translate, node_width,
                       [&](const uint64_t* const*, const uint64_t* nodes, size_t count) {
                           table.add(nodes, count);
                       });
        return visit();
    }

    std::vector<Pile> smaller = make_piles(store_, std::min(parts, most_own_piles));
    const uint64_t seed = new_hash_seed() + parts;
    drain_as_nodes(pile, translate, node_width,
                   [&](const uint64_t* const* entries, const uint64_t* node, size_t count) {
                       for (size_t i = 0; i < count; i++) {
                           const uint64_t hash = mix_words(seed, node, node_width) >> 32;
                           const auto words = static_cast<size_t>(entries[i + 1] - entries[i]);
                           copy_words(entries[i], words,
                                      smaller[hash * smaller.size() >> 32].extend(words));
                           node += node_width + SumTable::extra_words;
                       }
                   });
    for (Pile& each : smaller)
        each.close();
    for (Pile& each : smaller)
        add_up(each, parts_of(parts, smaller.size()), translate, node_width, table, visit);
}

}  // namespace perfx
