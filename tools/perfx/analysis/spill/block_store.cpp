// SPDX-License-Identifier: GPL-2.0
#include "analysis/spill/block_store.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/large_vector.h"
#include "base/text.h"

namespace perfx {
namespace {

constexpr size_t bytes_in_block = BlockStore::block_words * sizeof(uint64_t);
// This is large enough to get huge pages.
constexpr size_t slab_bytes = size_t{4} << 20;

size_t bytes_for_rows() {
    constexpr uint64_t usual_mb = 384, most_mb = uint64_t{1} << 30;
    const char* chosen = getenv("PERFX_ROWS_MB");
    const auto mb = chosen != nullptr && *chosen != '\0' ? parse_unsigned(trim(chosen)) : usual_mb;
    if (!mb)
        throw UsageError(fmt::format("PERFX_ROWS_MB cannot be \"{}\"", chosen),
                         "give the memory for a report's rows as a whole number of megabytes");
    return std::min(*mb, most_mb) << 20;
}

void write_spilled(const Input& file, uint64_t offset, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t size = TEMP_FAILURE_RETRY(
            pwrite(file.fd().get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
        if (size < 0)
            throw Error(fmt::format("cannot keep the report's rows in a temporary file: {}",
                                    strerror(errno)),
                        "set TMPDIR to a directory with more room, raise PERFX_ROWS_MB to keep "
                        "more in memory, or sort by fewer keys");
        offset += static_cast<uint64_t>(size);
        bytes = bytes.subspan(static_cast<size_t>(size));
    }
}

}  // namespace

SpillBudget::SpillBudget(unsigned job_count) : jobs(job_count) {
    const size_t total = bytes_for_rows();
    // Each shared pile has a block that is being filled, and two sets of piles exist at once.
    shared_piles = std::bit_floor(std::clamp<size_t>(total / (32 * bytes_in_block), 2, 256));
    thread_bytes = total / 6 / jobs;
    block_bytes = total - total / 6 - std::min(total / 2, 2 * shared_piles * bytes_in_block);
}

size_t SpillBudget::records_at_once(size_t bytes_each) const {
    // With more, a thread would wait for memory longer than it takes to deal them out again.
    constexpr size_t least = 1 << 10, most = 1 << 17;
    return std::clamp(thread_bytes / bytes_each, least, most);
}

void BlockStore::FreeSlab::operator()(uint64_t* slab) const {
    free_large(slab, slab_bytes);
}

uint64_t* BlockStore::take() {
    const std::lock_guard lock(mutex_);
    if (free_memory_.empty()) {
        uint64_t* slab =
            slabs_.emplace_back(static_cast<uint64_t*>(allocate_large(slab_bytes))).get();
        for (size_t i = slab_bytes / bytes_in_block; i-- > 0;)
            free_memory_.push_back(slab + i * block_words);
    }
    uint64_t* words = free_memory_.back();
    free_memory_.pop_back();
    return words;
}

BlockStore::Block BlockStore::keep(uint64_t* words, size_t size) {
    std::unique_lock lock(mutex_);
    if (kept_in_memory_ < budget_.block_bytes / bytes_in_block) {
        kept_in_memory_++;
        return {words, 0, static_cast<uint32_t>(size)};
    }
    if (free_slots_.empty())
        free_slots_.push_back(slot_count_++);
    const uint32_t slot = free_slots_.back();
    free_slots_.pop_back();
    std::unique_ptr<Input>& file = files_[slot % file_count];
    if (!file)
        file = std::make_unique<Input>(Input::temporary("the temporary file of rows"));
    lock.unlock();
    write_spilled(*file, offset_of(slot), std::as_bytes(RecordWords(words, size)));
    lock.lock();
    free_memory_.push_back(words);
    return {nullptr, slot, static_cast<uint32_t>(size)};
}

RecordWords BlockStore::read(const Block& block, std::vector<uint64_t>& buffer) const {
    if (block.words != nullptr)
        return {block.words, block.size};
    buffer.resize(block_words);
    const std::span words(buffer.data(), block.size);
    files_[block.slot % file_count]->read(offset_of(block.slot), std::as_writable_bytes(words));
    return words;
}

void BlockStore::release(const Block& block) {
    const std::lock_guard lock(mutex_);
    if (block.words != nullptr) {
        kept_in_memory_--;
        free_memory_.push_back(block.words);
    } else {
        free_slots_.push_back(block.slot);
    }
}

}  // namespace perfx
