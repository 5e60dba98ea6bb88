// SPDX-License-Identifier: GPL-2.0
#include "perfdata/unpacked_source.h"

#include <fmt/core.h>
#include <malloc.h>

#include "base/stages.h"
#include "perfdata/compress.h"

namespace perfx {
namespace {

// A block that comes earlier than this many blocks goes to the second lane, and so on.
constexpr std::array<size_t, 3> lane_limits = {64, 2048, 65536};
// With those that are compressed again, the held blocks may take this many times the budget.
constexpr size_t budgets_in_all = 8;

// The one of `ranges` that has all of the bytes, or null.
template <typename Range>
const Range* range_with(const std::vector<Range>& ranges, uint64_t offset, uint64_t size) {
    const auto later = std::ranges::upper_bound(ranges, offset, {}, &Range::offset);
    return later != ranges.begin() && offset + size <= later[-1].offset + later[-1].size
               ? &later[-1]
               : nullptr;
}

}  // namespace

void UnpackedSource::add_frame(uint64_t offset, uint32_t size, const SummarizedFrame& frame) {
    frames_.push_back({offset, size, frame.offset, frame.end});
}

void UnpackedSource::add_run(uint64_t offset, PackedRun run, std::span<const Chunk> chunks) {
    const auto number = static_cast<uint32_t>(runs_.size());
    runs_.push_back({offset, run, blocks_.size()});
    for (const Chunk& chunk : chunks)
        blocks_.push_back({chunk.offset, chunk.size, number});
}

void UnpackedSource::add_extent(uint64_t offset, uint64_t size, uint64_t file_offset) {
    extents_.push_back({offset, size, file_offset, nullptr});
}

void UnpackedSource::save_extent(uint64_t offset, Bytes bytes) {
    extents_.push_back({offset, bytes.size(), 0, &*saved_.emplace(text_of(bytes)).first});
}

void UnpackedSource::finish() {
    std::ranges::sort(extents_, {}, &Extent::offset);
    is_read_.resize(blocks_.size());
}

void UnpackedSource::expect(std::span<const uint64_t> offsets, size_t budget) {
    budget_ = budget;
    held_.clear();
    held_bytes_ = 0;
    is_read_.assign(blocks_.size(), false);
    for (size_t i = 0; i < blocks_.size(); i++)
        blocks_[i].turn = i;
    size_t turn = 0;
    for (const uint64_t offset : offsets) {
        const auto block = std::ranges::lower_bound(blocks_, offset, {}, &Block::offset);
        if (block != blocks_.end() && block->offset == offset)
            block->turn = turn++;
    }
    for (Cursor& cursor : cursors_) {
        cursor.unpacker.reset();
        cursor.next_block = 0;
    }
    for (size_t i = 0; i < blocks_.size(); i++) {
        Block& block = blocks_[i];
        block.lane = static_cast<size_t>(std::ranges::count_if(
            lane_limits, [&](size_t limit) { return i > block.turn + limit; }));
        cursors_.at(block.lane).last_block = i;
    }
}

void UnpackedSource::read(uint64_t offset, std::span<std::byte> into) const {
    if (into.empty())
        return;
    if (const Extent* extent = range_with(extents_, offset, into.size())) {
        if (extent->saved != nullptr)
            std::memcpy(into.data(), &(*extent->saved)[offset - extent->offset], into.size());
        else
            packed_.file.input->read(extent->file_offset + (offset - extent->offset), into);
    } else if (const Block* block = range_with(blocks_, offset, into.size());
               block != nullptr && block->size == into.size()) {
        read_block(static_cast<size_t>(block - blocks_.data()), into);
    } else if (!read_frame(offset, into)) {
        throw Error(fmt::format("a compressed record of {} claims data that is not there",
                                packed_.file.input->name()));
    }
}

bool UnpackedSource::read_frame(uint64_t offset, std::span<std::byte> into) const {
    const Frame* found = range_with(frames_, offset, into.size());
    if (found == nullptr)
        return false;
    const Frame& frame = *found;
    std::unique_lock lock(mutex_);
    if (spare_decoders_.empty())
        spare_decoders_.emplace_back();
    FrameDecoder decoder = std::move(spare_decoders_.back());
    spare_decoders_.pop_back();
    lock.unlock();
    if (into.size() == frame.size) {
        decoder.unpack(packed_.file, frame.file_offset, frame.file_end, into);
    } else {
        std::vector<std::byte> whole(frame.size);
        decoder.unpack(packed_.file, frame.file_offset, frame.file_end, whole);
        std::memcpy(into.data(), &whole[offset - frame.offset], into.size());
    }
    lock.lock();
    spare_decoders_.push_back(std::move(decoder));
    return true;
}

void UnpackedSource::read_block(size_t number, std::span<std::byte> into) const {
    const Block& block = blocks_[number];
    Cursor& cursor = cursors_.at(block.lane);
    std::unique_lock lock(mutex_);
    // A block that is wanted again shows that another pass has begun.
    if (is_read_[number])
        is_read_.assign(blocks_.size(), false);
    moved_.wait(lock, [&] { return held_.contains(block.turn) || !cursor.is_busy; });
    is_read_[number] = true;

    if (const auto node = held_.extract(block.turn)) {
        const HeldBlock& held = node.mapped();
        held_bytes_ -= held.bytes.size();
        freed_bytes_ += held.is_compressed ? held.bytes.size() : 0;
        lock.unlock();
        const std::string unpacked =
            held.is_compressed ? unpack_frame(held.bytes, into.size()).value_or("") : "";
        const std::string& bytes = held.is_compressed ? unpacked : held.bytes;
        if (bytes.size() != into.size())
            throw std::bad_alloc();
        std::memcpy(into.data(), bytes.data(), into.size());
        return;
    }

    cursor.is_busy = true;
    lock.unlock();
    std::exception_ptr failure;
    try {
        move_to(cursor, number, into);
    } catch (...) {
        failure = std::current_exception();
    }
    if (failure || number == cursor.last_block)
        cursor.unpacker.reset();
    lock.lock();
    cursor.is_busy = false;
    moved_.notify_all();
    if (failure)
        std::rethrow_exception(failure);
}

void UnpackedSource::move_to(Cursor& cursor, size_t number, std::span<std::byte> into) const {
    const SerialStep serial;
    const Block& block = blocks_[number];
    if (cursor.next_block > number)
        cursor.next_block = runs_[block.run].first_block;
    for (; cursor.next_block < number; cursor.next_block++) {
        if (blocks_[cursor.next_block].lane == block.lane)
            hold(cursor, cursor.next_block);
    }
    unpack(cursor, block, into);
    cursor.next_block++;
}

void UnpackedSource::hold(Cursor& cursor, size_t number) const {
    const Block& block = blocks_[number];
    const size_t limit = budgets_in_all * budget_;
    std::unique_lock lock(mutex_);
    const bool is_due_last = held_.empty() || block.turn > held_.rbegin()->first;
    if (is_read_[number] || held_.contains(block.turn) ||
        (is_due_last && held_bytes_ + block.size > limit))
        return;
    HeldBlock held{std::string(block.size, '\0'), held_bytes_ + block.size > budget_};
    // Any thread may move a cursor, and what was freed in one's arena is of no use to another.
    const bool trims = freed_bytes_ > budget_;
    freed_bytes_ = trims ? 0 : freed_bytes_;
    lock.unlock();
    if (trims)
        malloc_trim(0);
    unpack(cursor, block, std::as_writable_bytes(std::span(held.bytes)));
    if (held.is_compressed) {
        held.bytes = pack_frame(held.bytes);
        held.bytes.shrink_to_fit();
    }
    lock.lock();
    held_bytes_ += held.bytes.size();
    held_.emplace(block.turn, std::move(held));
    while (held_bytes_ > limit)
        held_bytes_ -= held_.extract(std::prev(held_.end())).mapped().bytes.size();
    moved_.notify_all();
}

void UnpackedSource::unpack(Cursor& cursor, const Block& block, std::span<std::byte> into) const {
    if (cursor.run != block.run || cursor.offset > block.offset)
        cursor.unpacker.reset();
    if (!cursor.unpacker) {
        const Run& run = runs_[block.run];
        cursor.run = block.run;
        cursor.rest = {};
        cursor.offset = run.offset;
        cursor.unpacker.emplace(packed_, run.packed);
    }
    Unpacker& unpacker = *cursor.unpacker;
    Unpacker::Piece& rest = cursor.rest;
    for (const uint64_t end = block.offset + block.size; cursor.offset < end;) {
        if (rest.records.empty()) {
            cursor.offset += rest.unread;
            rest = unpacker.next();
        }
        if (rest.records.empty() || cursor.offset >= end)
            throw_changed(packed_.file);
        const bool is_wanted = cursor.offset >= block.offset;
        const size_t size = std::min<uint64_t>(rest.records.size(),
                                               (is_wanted ? end : block.offset) - cursor.offset);
        if (is_wanted)
            std::memcpy(&into[cursor.offset - block.offset], rest.records.data(), size);
        rest.records = rest.records.subspan(size);
        cursor.offset += size;
    }
}

}  // namespace perfx
