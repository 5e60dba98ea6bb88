// SPDX-License-Identifier: GPL-2.0
#include "accesses/code_cache.h"

namespace perfx {
namespace {

// Where a function's bounds are unknown, a graph covers an address's block and those on each side.
constexpr uint64_t block_size = 2048;
constexpr size_t largest_function = 1 << 20;

}  // namespace

PlacedCode* CodeCache::in_file(uint64_t address, const CodeRegion& region) {
    const FrameTable& table = *region.table;
    const Bytes image = table.image();
    const uint64_t offset = address + region.to_offset;
    if (offset >= image.size() || table.architecture() != architecture_)
        return nullptr;
    Bytes part = table.function_at(offset);
    const bool is_function = !part.empty() && part.size() <= largest_function;
    if (!is_function) {
        part = image.subspan((std::max(offset / block_size, uint64_t{1}) - 1) * block_size);
        part = part.first(std::min<size_t>(part.size(), 3 * block_size));
    }
    const auto [graph, is_new] = graphs_.try_emplace(
        {table.identity(), static_cast<uint64_t>(part.data() - image.data()), part.size()},
        architecture_, image, part, is_function ? &table : nullptr);
    const auto [placed, is_newly_placed] =
        placed_.try_emplace({&graph->second, -region.to_offset}, architecture_, image,
                            -region.to_offset, graph->second);
    bytes_ += (is_new ? part.size() : 0) + (is_newly_placed ? sizeof(PlacedCode) : 0);
    return &placed->second;
}

PlacedCode* CodeCache::in_memory(uint64_t address, const CodeRegion& region, LiveThread& thread) {
    const uint64_t block = address - address % block_size;
    Copy& copy = copies_[{thread.space_of(address), block}];
    if (std::exchange(copy.generation, generation_) != generation_) {
        std::vector<std::byte> bytes(3 * block_size);
        uint64_t start =
            std::max(block - std::min(block, block_size), std::min(region.first, block));
        // The kernel's code has no region.
        const uint64_t last = region.first <= region.last ? region.last : UINT64_MAX;
        const auto read = [&] {
            return thread.read(start, std::span(bytes).first(
                                          std::min<uint64_t>(bytes.size() - 1, last - start) + 1));
        };
        size_t size = read();
        // The page before may be a hole.
        if (size <= address - start && start < block) {
            start = block;
            size = read();
        }
        bytes.resize(size);
        // The last copy serves for a process that has ended.
        if (size > 0 && (start != copy.start || bytes != copy.bytes)) {
            copy.earlier_bytes = std::exchange(copy.bytes, std::move(bytes));
            copy.earlier_start = std::exchange(copy.start, start);
            copy.changed = generation_;
            copy.code.emplace(architecture_, copy.bytes, start,
                              copy.graph.emplace(architecture_, copy.bytes, copy.bytes, nullptr));
            bytes_ += 3 * size;
        }
        bytes_ += sizeof(Copy);
    }
    // A sample from about the time of a change may be of the old code or the new.
    constexpr uint64_t nearby = 32;
    for (uint64_t at = address - nearby; copy.changed + 2 > generation_ && at != address + nearby;
         at++) {
        const uint64_t then = at - copy.earlier_start, now = at - copy.start;
        if (then < copy.earlier_bytes.size() && now < copy.bytes.size() &&
            copy.earlier_bytes[then] != copy.bytes[now] && copy.earlier_bytes[then] != std::byte{0})
            return nullptr;
    }
    return copy.code ? &*copy.code : nullptr;
}

PlacedCode* CodeCache::code_at(uint64_t address, const CodeRegion& region, LiveThread* thread) {
    constexpr size_t most_bytes = 32 << 20;
    if (bytes_ > most_bytes) {
        placed_.clear();
        graphs_.clear();
        copies_.clear();
        bytes_ = 0;
    }
    PlacedCode* code = region.kind == CodeRegion::Kind::binary ? in_file(address, region)
                       : thread != nullptr                     ? in_memory(address, region, *thread)
                                                               : nullptr;
    if (code == nullptr || !code->graph().has_instruction_at(code->offset_of(address)))
        return nullptr;
    bytes_ += code->take_growth();
    return code;
}

}  // namespace perfx
