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

MovedText::Layouts MovedText::layouts_in(const ProcessMaps& maps) {
    // Moved code has its file's other segments for neighbours, on one side or both.
    std::map<uint64_t, std::vector<const MmapRecord*>> by_inode;
    std::set<uint64_t> neighbours;
    uint64_t last_inode = 0;
    bool follows_code = false;
    for (const MmapRecord& map : maps.all()) {
        const bool has_name = map.inode != 0 && !map.is_anonymous();
        const bool is_code = (map.protection & PROT_EXEC) != 0;
        if (has_name)
            by_inode[map.inode].push_back(&map);
        if (is_code && (!has_name || map.path.ends_with(" (deleted)"))) {
            neighbours.insert(last_inode);
            follows_code = true;
        } else if (has_name) {
            if (std::exchange(follows_code, false))
                neighbours.insert(map.inode);
            last_inode = map.inode;
        }
    }
    neighbours.erase(0);

    Layouts layouts;
    for (const uint64_t inode : neighbours) {
        const MappedFile* file = files_.identify(*by_inode[inode][0], 0);
        std::map<uint64_t, size_t> votes;
        for (const MmapRecord* map : by_inode[inode]) {
            for (const uint64_t bias : file != nullptr
                                           ? possible_biases(*file, map->start, map->offset)
                                           : std::set<uint64_t>())
                votes[bias]++;
        }
        // One mapping alone may be a look at the file's header.
        const auto best =
            std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
        if (best != votes.end() && (best->second >= 2 || file->segments.size() <= 2))
            layouts.emplace_back(file, best->first);
    }
    return layouts;
}

std::vector<MmapRecord> MovedText::origins_of(const MmapRecord& memory, const ProcessMaps* maps) {
    std::vector<MmapRecord> origins;
    const auto add_from = [&](const Layouts& layouts) {
        for (const auto& [file, bias] : layouts)
            add_code_in(memory, *file, bias, origins);
    };
    if (maps != nullptr) {
        if (described_.first != memory.pid)
            described_ = {memory.pid, layouts_in(*maps)};
        add_from(described_.second);
        return origins;
    }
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

    // The program itself is never unloaded, so for it the process need not be running any more.
    if (const MappedFile& file = *covered->file; &file == code[0].file) {
        for (const GElf_Phdr& segment : file.segments) {
            if ((segment.p_flags & PF_X) != 0 && page_start(segment.p_offset) == covered->offset &&
                origins.empty())
                add_code_in(memory, file, covered->start - page_start(segment.p_vaddr), origins);
        }
    }
    if (origins.empty())
        add_from(layouts_in(ProcessMaps(memory.pid)));
    // A JIT may change this memory's protection thousands of times.
    if (origins.empty() && covered->file != code[0].file)
        code.erase(covered);
    return origins;
}

}  // namespace perfx
