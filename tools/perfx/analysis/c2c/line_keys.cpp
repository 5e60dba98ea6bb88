// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/line_keys.h"

#include <bit>

namespace perfx {
namespace {

constexpr uint64_t of_kernel = uint64_t{1} << 62;
constexpr uint64_t of_file = uint64_t{2} << 62;
constexpr uint64_t of_process = uint64_t{3} << 62;

}  // namespace

bool LineKey::is_of_kernel() const {
    return owner == of_kernel;
}

LineIndex::LineIndex(size_t expected)
    : last_bit_(std::bit_ceil(std::max<size_t>(expected, 512) * 64) - 1),
      bits_(last_bit_ / 64 + 1) {
    numbers_.reserve(expected);
}

void LineIndex::add(const LineKey& key, uint32_t number) {
    const size_t bit = LineKeyHash()(key) & last_bit_;
    bits_[bit / 64] |= uint64_t{1} << bit % 64;
    numbers_.emplace(key, number);
}

uint32_t LineIndex::look_up(const LineKey& key) const {
    const auto found = numbers_.find(key);
    return found == numbers_.end() ? absent : found->second;
}

FileNumbers shared_files_of(const History& history) {
    FileNumbers files;
    for (const auto& [pid, mapping] : history.shared_mappings())
        files.add(mapping.inode, mapping.binary->long_name);
    return files;
}

bool is_kernel_memory(const Location& data) {
    return data.kind >= DataKind::kernel_image ||
           (data.mapping == nullptr && data.address >> 63 != 0);
}

std::optional<uint32_t> MappedLines::file_of(const Mapping& mapping) {
    const auto [entry, is_new] = known_.try_emplace(&mapping);
    if (!is_new)
        return entry->second;
    const auto file = files_.find(mapping.inode, mapping.binary->long_name);
    // With no inode, only these have paths that tell one from another.
    const bool is_named =
        mapping.kind == DataKind::posix_shm || mapping.kind == DataKind::shared_file;
    if (file && (files_[*file].offsets_agree || is_named))
        entry->second = file;
    return entry->second;
}

LineKey MappedLines::key_of(int pid, const Location& data) {
    if (is_kernel_memory(data))
        return {of_kernel, data.address & mask_};
    const Mapping* mapping = data.mapping;
    if (mapping != nullptr && mapping->is_shared) {
        if (const auto file = file_of(*mapping))
            return {of_file | *file,
                    (data.address - mapping->start + mapping->file_offset) & mask_};
    }
    // Not the mapping itself, which the kernel reports anew whenever it grows or changes.
    return {of_process | static_cast<uint32_t>(pid), data.address & mask_};
}

}  // namespace perfx
