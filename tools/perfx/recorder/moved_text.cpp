// SPDX-License-Identifier: GPL-2.0
#include "recorder/moved_text.h"

#include <set>
#include <sys/mman.h>
#include <unistd.h>

namespace perfx {
namespace {

uint64_t page_start(uint64_t address) {
    return address & -static_cast<uint64_t>(getpagesize());
}

uint64_t page_end(uint64_t address) {
    return page_start(address + static_cast<uint64_t>(getpagesize()) - 1);
}

// For each segment that a mapping at that offset can be of, what the loader would have added to
// the file's addresses.
std::set<uint64_t> possible_biases(const MappedFile& file, uint64_t start, uint64_t offset) {
    std::set<uint64_t> biases;
    for (const GElf_Phdr& segment : file.segments) {
        if (offset >= page_start(segment.p_offset) && offset < segment.p_offset + segment.p_filesz)
            biases.insert(start - offset - (segment.p_vaddr - segment.p_offset));
    }
    return biases;
}

void add_code_in(const MmapRecord& memory, const MappedFile& file, uint64_t bias,
                 std::vector<MmapRecord>& origins) {
    for (const GElf_Phdr& segment : file.segments) {
        const uint64_t address = bias + segment.p_vaddr;
        const uint64_t start = std::max(memory.start, page_start(address));
        const uint64_t end =
            std::min(memory.start + memory.size, page_end(address + segment.p_filesz));
        if ((segment.p_flags & PF_X) == 0 || start >= end)
            continue;
        origins.push_back({memory.pid, memory.tid, start, end - start,
                           segment.p_offset + start - address, file.map.major, file.map.minor,
                           file.map.inode, file.map.generation, file.build_id,
                           PROT_READ | PROT_EXEC, MAP_PRIVATE, file.path});
    }
}

}  // namespace

void MovedText::notice_code(const MmapRecord& map, const MappedFile& file) {
    // A process that loads and unloads libraries for ever must not fill the memory.
    constexpr size_t most_mappings = 4096;
    if (std::vector<Code>& code = code_[map.pid]; code.size() < most_mappings)
        code.push_back({map.start, map.size, map.offset, &file});
}

void MovedText::notice_fork(int parent, int child) {
    if (code_.contains(parent))
        code_.try_emplace(child, code_[parent]);
}

std::vector<MmapRecord> MovedText::origins_among(const MmapRecord& memory,
                                                 const ProcessMaps& maps) {
    // The file's other segments are its nearest neighbours, on one side or both.
    const MmapRecord *below = nullptr, *above = nullptr;
    for (const MmapRecord& map : maps.all()) {
        if (map.inode == 0 || map.inode == memory.inode || map.is_anonymous())
            continue;
        if (map.start < memory.start)
            below = &map;
        else if (above == nullptr)
            above = &map;
    }
    std::vector<MmapRecord> origins;
    for (const MmapRecord* neighbour : {below, above}) {
        const MappedFile* file = neighbour != nullptr ? files_.identify(*neighbour, 0) : nullptr;
        if (file == nullptr || !origins.empty())
            continue;
        std::map<uint64_t, size_t> votes;
        for (const MmapRecord& map : maps.all()) {
            for (const uint64_t bias : map.inode == neighbour->inode
                                           ? possible_biases(*file, map.start, map.offset)
                                           : std::set<uint64_t>())
                votes[bias]++;
        }
        // One mapping alone may be a look at the file's header.
        const auto best =
            std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
        if (best != votes.end() && (best->second >= 2 || file->segments.size() <= 2))
            add_code_in(memory, *file, best->first, origins);
    }
    return origins;
}

std::vector<MmapRecord> MovedText::origins_of(const MmapRecord& memory, const ProcessMaps* maps) {
    if (maps != nullptr)
        return origins_among(memory, *maps);
    const auto known = code_.find(memory.pid);
    if (known == code_.end())
        return {};
    std::vector<Code>& code = known->second;
    const auto is_covered = [&](const Code& each) {
        return each.start < memory.start + memory.size && memory.start < each.start + each.size;
    };
    const auto covered = std::ranges::find_if(code, is_covered);
    if (covered == code.end())
        return {};

    std::vector<MmapRecord> origins;
    // The program itself is never unloaded, so for it the process need not be running any more.
    if (const MappedFile& file = *covered->file; &file == code[0].file) {
        for (const GElf_Phdr& segment : file.segments) {
            if ((segment.p_flags & PF_X) != 0 && page_start(segment.p_offset) == covered->offset &&
                origins.empty())
                add_code_in(memory, file, covered->start - page_start(segment.p_vaddr), origins);
        }
    }
    if (origins.empty())
        origins = origins_among(memory, ProcessMaps(memory.pid));
    // A JIT may change this memory's protection thousands of times.
    if (origins.empty() && covered->file != code[0].file)
        code.erase(covered);
    return origins;
}

}  // namespace perfx
