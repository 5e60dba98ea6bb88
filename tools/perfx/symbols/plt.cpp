// SPDX-License-Identifier: GPL-2.0
// Linkers differ in the size and order of stubs. But each stub jumps through a slot of the GOT,
// and the slot's relocation names the function, so the instructions are decoded to find the slot.
#include "symbols/plt.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <fmt/core.h>

#include "symbols/symbol_table.h"

namespace perfx {
namespace {

struct Stub {
    uint64_t address;
    uint64_t size;
    uint64_t slot;
    bool relocated = false;
    std::string_view target = {};
};

// Reads instructions, which are little-endian on all these machines. Past the end they are 0.
class Code {
public:
    Code(Bytes bytes, uint64_t address) : bytes_(bytes), address_(address) {}

    size_t size() const { return bytes_.size(); }
    uint64_t address(size_t at) const { return address_ + at; }
    uint32_t word(size_t at) const {
        uint32_t value = 0;
        for (size_t i = 0; i < 4 && at + i < bytes_.size(); i++)
            value |= std::to_integer<uint32_t>(bytes_[at + i]) << (8 * i);
        return value;
    }

private:
    Bytes bytes_;
    uint64_t address_;
};

uint64_t sign_extend(uint64_t value, int bits) {
    const uint64_t sign = uint64_t{1} << (bits - 1);
    return (value ^ sign) - sign;
}

// `got` is where %ebx points in position-independent i386 code.
std::optional<Stub> x86_stub(const Code& code, size_t start, bool wide, uint64_t got) {
    size_t at = start;
    if ((code.word(at) | 0x01000000) == 0xfb1e0ff3)  // endbr64 or endbr32
        at += 4;
    if ((code.word(at) & 0xffff) == 0xbb41)  // mov $index, %r11d
        at += 6;
    if ((code.word(at) & 0xff) == 0xf2)  // bnd
        at += 1;
    const uint32_t jump = code.word(at) & 0xffff;
    const uint32_t operand = code.word(at + 2);
    if (jump == 0x25ff) {
        return Stub{code.address(start), 16,
                    wide ? code.address(at + 6) + sign_extend(operand, 32) : operand};
    }
    if (jump == 0xa3ff && !wide)
        return Stub{code.address(start), 16, static_cast<uint32_t>(got + operand)};
    return std::nullopt;
}

// [bti c;] adrp x16, page; ldr x17, [x16, offset]; ...
std::optional<Stub> arm64_stub(const Code& code, size_t at) {
    const uint32_t adrp = code.word(at);
    const uint32_t load = code.word(at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return std::nullopt;
    const uint64_t pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
    const uint64_t slot =
        (code.address(at) & ~uint64_t{0xfff}) + (pages << 12) + uint64_t{load >> 10 & 0xfff} * 8;
    const bool landing_pad = at >= 4 && code.word(at - 4) == 0xd503245f;
    return Stub{code.address(landing_pad ? at - 4 : at), 24, slot};
}

// [bx pc; nop;] add ip, pc, a; add ip, ip, b; ...; ldr pc, [ip, c]!
std::optional<Stub> arm_stub(const Code& code, size_t start) {
    const auto immediate = [](uint32_t add) {
        return std::rotr(add & 0xff, static_cast<int>(add >> 8 & 0xf) * 2);
    };
    if (code.word(start) >> 12 != 0xe28fc)
        return std::nullopt;
    auto slot = static_cast<uint32_t>(code.address(start) + 8 + immediate(code.word(start)));
    size_t at = start + 4;
    for (; code.word(at) >> 12 == 0xe28cc; at += 4)
        slot += immediate(code.word(at));
    if (code.word(at) >> 12 != 0xe5bcf)
        return std::nullopt;
    const bool from_thumb = start >= 4 && (code.word(start - 4) & 0xffff) == 0x4778;
    const size_t first = from_thumb ? start - 4 : start;
    return Stub{code.address(first), at + 4 - first, slot + (code.word(at) & 0xfff)};
}

void find_stubs(const ElfFile& file, const Section& section, std::vector<Stub>& stubs) {
    const Code code(file.content(section), section.sh_addr);
    const int machine = file.header().e_machine;
    const bool x86 = machine == EM_X86_64 || machine == EM_386;
    const Section* got = file.section(".got.plt") ? file.section(".got.plt") : file.section(".got");
    for (size_t at = 0; at < code.size(); at += x86 ? 8 : 4) {
        std::optional<Stub> stub;
        if (x86)
            stub = x86_stub(code, at, machine == EM_X86_64, got ? got->sh_addr : 0);
        else if (machine == EM_AARCH64)
            stub = arm64_stub(code, at);
        else if (machine == EM_ARM)
            stub = arm_stub(code, at);
        if (stub) {
            stub->size = std::min(stub->size, code.address(code.size()) - stub->address);
            stubs.push_back(*stub);
        }
    }
}

std::optional<GElf_Rela> relocation(const Section& section, Elf_Data* data, int index) {
    GElf_Rela rela{};
    if (section.sh_type == SHT_RELA)
        return gelf_getrela(data, index, &rela) ? std::optional(rela) : std::nullopt;
    GElf_Rel rel{};
    if (!gelf_getrel(data, index, &rel))
        return std::nullopt;
    return GElf_Rela{rel.r_offset, rel.r_info, 0};
}

// `stubs` are in order of slot.
void name_stubs(const ElfFile& file, const Section& relocations, const Layout& layout,
                const std::vector<Symbol>& symbols, std::vector<Stub>& stubs) {
    const Section* table = file.linked_to(relocations);
    const Section* strings = table ? file.linked_to(*table) : nullptr;
    Elf_Data* entries = table ? elf_getdata(table->handle, nullptr) : nullptr;
    Elf_Data* data = elf_getdata(relocations.handle, nullptr);

    for (int i = 0; const std::optional<GElf_Rela> entry = relocation(relocations, data, i); i++) {
        if (entry->r_offset < stubs.front().slot)
            continue;
        const auto stub = std::ranges::lower_bound(stubs, entry->r_offset, {}, &Stub::slot);
        if (stub == stubs.end() || stub->slot != entry->r_offset)
            continue;
        stub->relocated = true;
        GElf_Sym symbol;
        if (const auto index = static_cast<int>(GELF_R_SYM(entry->r_info)); index != 0) {
            if (strings && gelf_getsym(entries, index, &symbol))
                stub->target = string_at(file.content(*strings), symbol.st_name);
        } else if (const auto symbol_address =
                       layout.symbol_address_of(static_cast<uint64_t>(entry->r_addend))) {
            // An ifunc of this same file, known by the address of its resolver.
            const auto resolver =
                std::ranges::lower_bound(symbols, *symbol_address, {}, &Symbol::start);
            if (resolver != symbols.end() && resolver->start == *symbol_address)
                stub->target = resolver->name;
        }
    }
}

}  // namespace

std::shared_ptr<const void> add_plt_symbols(const ElfFile& runtime, const Layout& layout,
                                            std::vector<Symbol>& symbols) {
    std::vector<Symbol> sections;
    std::vector<Stub> stubs;
    for (const std::string_view name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
        const Section* section = runtime.section(name);
        if (const auto symbol_address =
                section ? layout.symbol_address_of(section->sh_addr) : std::nullopt) {
            sections.push_back({*symbol_address, end_of(*symbol_address, section->sh_size), name});
            find_stubs(runtime, *section, stubs);
        }
    }

    std::ranges::sort(stubs, {}, &Stub::slot);
    for (const std::string_view name : {".rela.plt", ".rel.plt", ".rela.dyn", ".rel.dyn"}) {
        const Section* relocations = runtime.section(name);
        if (relocations && !std::ranges::all_of(stubs, &Stub::relocated))
            name_stubs(runtime, *relocations, layout, symbols, stubs);
    }
    // The header of the table can look like a stub.
    std::erase_if(stubs, [](const Stub& stub) { return !stub.relocated; });
    std::ranges::sort(stubs, {}, &Stub::address);

    // What is not a stub goes by its section's name.
    symbols.insert(symbols.end(), sections.begin(), sections.end());
    const auto names = std::make_shared<std::deque<std::string>>();
    for (auto stub = stubs.begin(); stub != stubs.end(); ++stub) {
        const std::optional<uint64_t> symbol_address = layout.symbol_address_of(stub->address);
        if (!symbol_address)
            continue;
        const uint64_t room =
            stub + 1 == stubs.end() ? stub->size : stub[1].address - stub->address;
        names->push_back(stub->target.empty() ? fmt::format("offset_{:#x}@plt", *symbol_address)
                                              : std::string(stub->target) + "@plt");
        symbols.push_back(
            {*symbol_address, end_of(*symbol_address, std::min(stub->size, room)), names->back()});
    }
    return names;
}

}  // namespace perfx
