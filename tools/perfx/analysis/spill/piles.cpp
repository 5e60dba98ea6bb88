// SPDX-License-Identifier: GPL-2.0
#include "analysis/spill/piles.h"

#include <algorithm>
#include <cstring>

namespace perfx {

void Pile::close() {
    const size_t size = BlockStore::block_words - std::exchange(room_, 0);
    if (open_ != nullptr)
        blocks_.push_back(store_->keep(std::exchange(open_, nullptr), size));
}

void Pile::open_block() {
    close();
    open_ = store_->take();
    room_ = BlockStore::block_words;
}

std::vector<uint64_t> Pile::sample(size_t count, size_t width) {
    close();
    // Reading a spilled block for only a few of its records would be slow.
    constexpr size_t least_from_block = 16;
    const size_t every = std::max<size_t>(size_ / count, 1);
    const size_t block_step = std::max<size_t>(blocks_.size() * least_from_block / count, 1);
    const size_t step = std::max<size_t>(every / block_step, 1) * width;
    std::vector<uint64_t> records, buffer;
    for (size_t i = 0; i < blocks_.size(); i += block_step) {
        const RecordWords words = store_->read(blocks_[i], buffer);
        for (size_t at = 0; at < words.size(); at += step)
            records.insert(records.end(), words.data() + at, words.data() + at + width);
    }
    return records;
}

void Pile::drain(const std::function<void(RecordWords)>& visit) {
    close();
    std::vector<uint64_t> buffer;
    size_ = 0;
    for (const BlockStore::Block& block : std::exchange(blocks_, {})) {
        visit(store_->read(block, buffer));
        store_->release(block);
    }
}

std::vector<Pile> make_piles(BlockStore& store, size_t count) {
    std::vector<Pile> piles;
    piles.reserve(count);
    for (size_t i = 0; i < count; i++)
        piles.emplace_back(store);
    return piles;
}

size_t SharedPile::add(RecordWords words, size_t records) {
    const std::lock_guard lock(mutex);
    std::memcpy(pile.extend(words.size(), records), words.data(), words.size_bytes());
    return pile.size();
}

void PileBuffers::flush(size_t pile) {
    const Fill fill = std::exchange(fills_[pile], {});
    if (fill.records > 0)
        flush_(pile, {words_.get() + pile * buffer_words, fill.words}, fill.records);
}

void PileBuffers::flush_all() {
    for (size_t pile = 0; pile < fills_.size(); pile++)
        flush(pile);
}

}  // namespace perfx
