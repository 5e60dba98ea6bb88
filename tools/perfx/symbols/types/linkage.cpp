// SPDX-License-Identifier: GPL-2.0
// The sections are read from their bytes, since other threads may be using the file's libelf
// handle.
#include "symbols/types/linkage.h"

#include <algorithm>

namespace perfx {
namespace {

template <typename Entry>
std::optional<Entry> entry_in(Bytes table, uint64_t index) {
    if (index >= table.size() / sizeof(Entry))
        return std::nullopt;
    Entry entry;
    std::memcpy(&entry, table.data() + index * sizeof(Entry), sizeof(Entry));
    return entry;
}

std::optional<GotEntry::Kind> got_kind_of(uint64_t type, Architecture architecture) {
    const auto is = [&](uint64_t of_x86, uint64_t of_arm) {
        return type == (architecture == Architecture::x86_64 ? of_x86 : of_arm);
    };
    if (is(R_X86_64_GLOB_DAT, R_AARCH64_GLOB_DAT) || is(R_X86_64_RELATIVE, R_AARCH64_RELATIVE))
        return GotEntry::Kind::address;
    if (is(R_X86_64_TPOFF64, R_AARCH64_TLS_TPREL))
        return GotEntry::Kind::thread_offset;
    if (is(R_X86_64_DTPMOD64, R_AARCH64_TLS_DTPMOD))
        return GotEntry::Kind::thread_module;
    if (is(R_X86_64_TLSDESC, R_AARCH64_TLSDESC))
        return GotEntry::Kind::descriptor;
    return std::nullopt;
}

}  // namespace

Linkage::Linkage(ElfPointer file, ElfPointer debug_file, Architecture architecture)
    : file_(std::move(file)), debug_file_(std::move(debug_file)) {
    read_thread_symbols();
    read_sections(architecture);
    for (const Section& section : file_->sections()) {
        if (section.sh_type == SHT_RELA && (section.sh_flags & SHF_ALLOC) != 0)
            read_relocations(section, architecture);
    }
}

void Linkage::read_sections(Architecture architecture) {
    uint64_t start = UINT64_MAX, end = 0, thread_start = UINT64_MAX, thread_end = 0, alignment = 1;
    for (const Section& section : file_->sections()) {
        if ((section.sh_flags & SHF_TLS) != 0) {
            thread_start = std::min(thread_start, section.sh_addr);
            thread_end = std::max(thread_end, section.sh_addr + section.sh_size);
            alignment = std::max(alignment, section.sh_addralign);
        } else if ((section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
                   section.sh_addr != 0) {
            start = std::min(start, section.sh_addr);
            end = std::max(end, section.sh_addr + section.sh_size);
        }
        if ((section.name == ".got" || section.name == ".got.plt") && tables_.size() < 2)
            tables_.push_back(&section);
    }
    if (file_->header().e_type == ET_EXEC && start < end) {
        data_start_ = start;
        data_size_ = end - start;
    }
    // On x86-64 the variables end at the thread pointer. On arm64 they start two words after it.
    const auto aligned = [&](uint64_t size) {
        return (size + alignment - 1) / alignment * alignment;
    };
    thread_pointer_ = architecture == Architecture::x86_64
                          ? aligned(thread_end - std::min(thread_start, thread_end))
                          : 0 - aligned(16);
    // Without a relocation, the linker has filled an entry in.
    for (const Section* table : tables_) {
        for (uint64_t i = 0; const auto word = entry_in<uint64_t>(file_->content(*table), i); i++) {
            if (is_fixed_address(*word))
                got_[table->sh_addr + 8 * i] = {GotEntry::Kind::address, *word};
        }
    }
}

void Linkage::read_relocations(const Section& section, Architecture architecture) {
    const Section* symbols = file_->linked_to(section);
    const Section* strings = symbols != nullptr ? file_->linked_to(*symbols) : nullptr;
    if (strings == nullptr)
        return;
    for (uint64_t i = 0; const auto rela = entry_in<Elf64_Rela>(file_->content(section), i); i++) {
        const auto kind = got_kind_of(ELF64_R_TYPE(rela->r_info), architecture);
        const uint64_t index = ELF64_R_SYM(rela->r_info);
        const auto symbol = entry_in<Elf64_Sym>(file_->content(*symbols), index);
        if (!kind || !symbol || !is_in_got(rela->r_offset))
            continue;
        GotEntry entry = {*kind, symbol->st_value + static_cast<uint64_t>(rela->r_addend),
                          string_at(file_->content(*strings), symbol->st_name)};
        if (index != 0 && symbol->st_shndx == SHN_UNDEF) {
            if (entry.kind != GotEntry::Kind::address)
                continue;
            entry.kind = GotEntry::Kind::import;
        }
        // With no symbol, the linker has put the variable's offset in the next word.
        for (const Section* table : tables_) {
            if (entry.kind == GotEntry::Kind::thread_module && index == 0)
                entry.value += entry_in<uint64_t>(file_->content(*table),
                                                  (rela->r_offset - table->sh_addr) / 8 + 1)
                                   .value_or(0);
        }
        got_[rela->r_offset] = entry;
    }
}

void Linkage::read_thread_symbols() {
    const Section* table = debug_file_->section_of_type(SHT_SYMTAB);
    const Section* strings = table != nullptr ? debug_file_->linked_to(*table) : nullptr;
    const Bytes entries = strings != nullptr ? debug_file_->content(*table) : Bytes();
    for (uint64_t i = 0; const auto symbol = entry_in<Elf64_Sym>(entries, i); i++) {
        if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS && symbol->st_size > 0 &&
            symbol->st_shndx != SHN_UNDEF)
            thread_symbols_.push_back({symbol->st_value, symbol->st_value + symbol->st_size,
                                       string_at(debug_file_->content(*strings), symbol->st_name)});
    }
    std::ranges::stable_sort(thread_symbols_, {}, &Symbol::start);
}

const Symbol* Linkage::thread_symbol_at(uint64_t offset) const {
    const auto next = std::ranges::upper_bound(thread_symbols_, offset, {}, &Symbol::start);
    return next != thread_symbols_.begin() && offset < next[-1].end ? &next[-1] : nullptr;
}

bool Linkage::is_in_got(uint64_t address) const {
    return std::ranges::any_of(
        tables_, [&](const Section* table) { return address - table->sh_addr < table->sh_size; });
}

const GotEntry* Linkage::got_entry(uint64_t address) const {
    const auto found = got_.find(address);
    return found != got_.end() ? &found->second : nullptr;
}

}  // namespace perfx
