// SPDX-License-Identifier: GPL-2.0
#include "unwind/frame_section.h"

#include <array>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <unordered_map>

#include "symbols/dwarf_file.h"
#include "unwind/dwarf_cursor.h"

namespace perfx {
namespace {

// Reads a pointer in one of the DW_EH_PE_* encodings. `place` is the ELF address of its own bytes.
std::optional<uint64_t> read_pointer(DwarfCursor& in, unsigned encoding, uint64_t place) {
    const unsigned relative_to = encoding & 0x70;
    if (relative_to != DW_EH_PE_absptr && relative_to != DW_EH_PE_pcrel)
        return std::nullopt;
    const uint64_t base = relative_to == DW_EH_PE_pcrel ? place : 0;
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + in.fixed<uint64_t>();
    case DW_EH_PE_udata4:
        return base + in.fixed<uint32_t>();
    case DW_EH_PE_sdata4:
        return base + in.fixed<int32_t>();
    case DW_EH_PE_udata2:
        return base + in.fixed<uint16_t>();
    case DW_EH_PE_sdata2:
        return base + in.fixed<int16_t>();
    case DW_EH_PE_uleb128:
        return base + in.uleb();
    case DW_EH_PE_sleb128:
        return base + in.sleb();
    default:
        return std::nullopt;
    }
}

Bytes bytes_between(const uint8_t* first, const uint8_t* end) {
    return first != nullptr && first <= end ? std::as_bytes(std::span(first, end)) : Bytes();
}

// Nothing for an augmentation that changes the meaning of the entries in an unknown way.
std::optional<CommonFrameInfo> read_shared_part(const Dwarf_CIE& cie) {
    const std::string_view letters = cie.augmentation;
    CommonFrameInfo info = {
        .instructions = bytes_between(cie.initial_instructions, cie.initial_instructions_end),
        .code_alignment = cie.code_alignment_factor,
        .data_alignment = static_cast<uint64_t>(cie.data_alignment_factor),
        .return_address = cie.return_address_register,
        .has_sized_data = letters.starts_with('z')};
    DwarfCursor data(
        bytes_between(cie.augmentation_data, cie.augmentation_data + cie.augmentation_data_size));
    for (const char letter : letters.substr(info.has_sized_data ? 1 : 0)) {
        if (letter == 'R')
            info.encoding = static_cast<uint8_t>(data.fixed<uint8_t>());
        else if (letter == 'L')
            data.take(1);
        else if (letter == 'P')
            read_pointer(data, data.fixed<uint8_t>() & 0x0f, 0);
        else if (letter == 'S')
            info.is_signal = true;
        // These two name arm64's second key for return addresses, and its tagged stacks.
        else if (letter != 'B' && letter != 'G')
            return std::nullopt;
    }
    return info.return_address < tracked_registers ? std::optional(info) : std::nullopt;
}

// What is loaded from an ELF address to the end of its segment.
Bytes loaded_from(const ElfFile& file, uint64_t address) {
    const Bytes image = file.image();
    for (const GElf_Phdr& segment : file.segments()) {
        if (address - segment.p_vaddr < segment.p_filesz && segment.p_offset <= image.size() &&
            segment.p_filesz <= image.size() - segment.p_offset)
            return image.subspan(segment.p_offset, segment.p_filesz)
                .subspan(address - segment.p_vaddr);
    }
    return {};
}

// A file without section headers tells where its .eh_frame is in PT_GNU_EH_FRAME.
std::optional<uint64_t> eh_frame_by_segment(const ElfFile& file) {
    const Bytes image = file.image();
    const uint64_t first = file.header().e_phoff;
    DwarfCursor headers(first <= image.size() ? image.subspan(first) : Bytes());
    for (unsigned i = 0; i < file.header().e_phnum && !headers.has_overrun(); i++) {
        const Bytes bytes = headers.take(sizeof(Elf64_Phdr));
        const auto segment = bytes.empty() ? Elf64_Phdr{} : ByteReader(bytes).read<Elf64_Phdr>();
        if (segment.p_type != PT_GNU_EH_FRAME)
            continue;
        // The header has a version and three encodings, and then the pointer.
        DwarfCursor in(loaded_from(file, segment.p_vaddr));
        return read_pointer(in, in.fixed<uint32_t>() >> 8 & 0xff, segment.p_vaddr + 4);
    }
    return std::nullopt;
}

}  // namespace

std::unique_ptr<FrameSection> FrameSection::eh_frame_of(const ElfPointer& file,
                                                        Architecture architecture) {
    if (const Section* section = file->section(".eh_frame"))
        return std::make_unique<FrameSection>(file, file->content(*section), section->sh_addr,
                                              architecture);
    const std::optional<uint64_t> address = eh_frame_by_segment(*file);
    return address ? std::make_unique<FrameSection>(file, loaded_from(*file, *address), address,
                                                    architecture)
                   : nullptr;
}

std::unique_ptr<FrameSection> FrameSection::debug_frame_of(const ElfPointer& file,
                                                           Architecture architecture) {
    const auto content = std::make_shared<const std::string>(copy_of_debug_section(*file, "frame"));
    return content->empty() ? nullptr
                            : std::make_unique<FrameSection>(content, bytes_of(*content),
                                                             std::nullopt, architecture);
}

FrameSection::FrameSection(std::shared_ptr<const void> owner, Bytes content,
                           std::optional<uint64_t> address, Architecture architecture)
    : owner_(std::move(owner)), architecture_(architecture) {
    std::array<unsigned char, EI_NIDENT> identity{};
    identity[EI_CLASS] = ELFCLASS64;
    identity[EI_DATA] = ELFDATA2LSB;
    Elf_Data data{};
    data.d_buf = const_cast<std::byte*>(content.data());
    data.d_size = content.size();

    // Shared parts by their offset. A .debug_frame may have one after the functions that use it.
    std::unordered_map<Dwarf_Off, uint32_t> numbers;
    std::vector<Dwarf_FDE> entries;
    for (Dwarf_Off offset = 0, next = 0; !content.empty(); offset = next) {
        Dwarf_CFI_Entry entry;
        const int status =
            dwarf_next_cfi(identity.data(), &data, address.has_value(), offset, &next, &entry);
        if (status > 0 || next <= offset || next > content.size())
            break;
        if (status < 0)
            continue;
        if (!dwarf_cfi_cie_p(&entry)) {
            entries.push_back(entry.fde);
        } else if (const auto part = read_shared_part(entry.cie)) {
            numbers[offset] = static_cast<uint32_t>(shared_parts_.size());
            shared_parts_.push_back(*part);
        }
    }

    for (const Dwarf_FDE& entry : entries) {
        const auto number = numbers.find(entry.CIE_pointer);
        const Bytes bytes = bytes_between(entry.start, entry.end);
        if (number == numbers.end() || bytes.empty())
            continue;
        const CommonFrameInfo& part = shared_parts_[number->second];
        DwarfCursor in(bytes);
        const uint64_t place =
            address.value_or(0) + static_cast<uint64_t>(bytes.data() - content.data());
        const uint64_t start = read_pointer(in, part.encoding, place).value_or(0);
        const uint64_t end = start + read_pointer(in, part.encoding & 0x0f, 0).value_or(0);
        if (part.has_sized_data)
            in.take(in.uleb());
        // A linker leaves the functions that it discarded at 0.
        if (start != 0 && start < end && !in.has_overrun())
            functions_.push_back({start, end, in.rest(), number->second});
    }
    std::ranges::stable_sort(functions_, {}, &Function::start);
    rows_ = std::vector<std::atomic<const FrameRows*>>(functions_.size());
}

FrameSection::~FrameSection() {
    for (const FrameRows* rows : rows_)
        delete rows;
}

const FrameSection::Function* FrameSection::function_at(uint64_t address) const {
    const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
    return after != functions_.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

std::optional<std::pair<uint64_t, uint64_t>> FrameSection::bounds_at(uint64_t address) const {
    const Function* function = function_at(address);
    if (function == nullptr)
        return std::nullopt;
    return std::pair(function->start, function->end);
}

FrameSection::Found FrameSection::find(uint64_t address) const {
    const Function* covering = function_at(address);
    if (covering == nullptr)
        return {};
    const Function& function = *covering;
    auto& slot = rows_[static_cast<size_t>(&function - functions_.data())];
    const FrameRows* rows = slot.load(std::memory_order_acquire);
    if (rows == nullptr) {
        auto made = std::make_unique<const FrameRows>(run_frame_program(
            shared_parts_[function.shared_part], function.instructions, architecture_));
        // If another thread was quicker, its rows are the same.
        if (slot.compare_exchange_strong(rows, made.get()))
            rows = made.release();
    }
    const auto later = std::ranges::upper_bound(rows->starts, address - function.start);
    const auto row = static_cast<size_t>(later - rows->starts.begin()) - 1;
    return {row < rows->rules.size() ? &rows->rules[row] : nullptr, function.end};
}

}  // namespace perfx
