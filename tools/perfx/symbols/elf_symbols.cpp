// SPDX-License-Identifier: GPL-2.0
#include "symbols/elf_symbols.h"

#include <algorithm>
#include <span>

#include "base/sorting.h"
#include "symbols/symbol_table.h"

namespace perfx {
namespace {

struct Candidate {
    // Without a size, `end` is that of its section.
    Symbol symbol;
    bool sized;
    uint8_t binding;
    uint8_t table;
};

template <typename Visit>
void for_each_symbol(const ElfFile& file, uint32_t table_type, Visit visit) {
    const Section* table = file.section_of_type(table_type);
    const Section* strings = table ? file.linked_to(*table) : nullptr;
    Elf_Data* data = strings ? elf_getdata(table->handle, nullptr) : nullptr;
    if (!data)
        return;
    const Bytes names = file.content(*strings);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        if (symbol.st_shndx != SHN_UNDEF)
            visit(symbol, string_at(names, symbol.st_name));
    }
}

// "$x" and "$d.1" mark where code and data begin. RISC-V appends the ISA to its own.
bool is_mapping_symbol(int machine, std::string_view name) {
    if (name.size() < 2 || name[0] != '$')
        return false;
    if (machine == EM_RISCV)
        return name[1] == 'x' || name[1] == 'd';
    return (machine == EM_ARM || machine == EM_AARCH64) &&
           std::string_view("adtx").find(name[1]) != std::string_view::npos &&
           (name.size() == 2 || name[2] == '.');
}

bool is_wanted(const GElf_Sym& symbol, const Section& section) {
    if (!(section.sh_flags & SHF_ALLOC))
        return false;
    switch (GELF_ST_TYPE(symbol.st_info)) {
    case STT_FUNC:
    case STT_GNU_IFUNC:
    case STT_OBJECT:
        return true;
    case STT_NOTYPE: {
        // Compiler plugins leave hidden labels at the start of functions.
        const int visibility = GELF_ST_VISIBILITY(symbol.st_other);
        return visibility != STV_HIDDEN && visibility != STV_INTERNAL &&
               (section.name.find("text") != std::string_view::npos ||
                section.name.find("data") != std::string_view::npos);
    }
    default:
        return false;
    }
}

void collect(const ElfFile& file, uint32_t table_type, uint8_t table, const Layout& layout,
             LargeVector<Candidate>& candidates) {
    const int machine = file.header().e_machine;
    const bool relocatable = file.header().e_type == ET_REL;
    const std::vector<Section>& sections = file.sections();
    for_each_symbol(file, table_type, [&](const GElf_Sym& symbol, std::string_view name) {
        if (name.empty() || symbol.st_shndx >= SHN_LORESERVE || symbol.st_shndx >= sections.size())
            return;
        const Section& section = sections[symbol.st_shndx];
        if (!is_wanted(symbol, section) || is_mapping_symbol(machine, name))
            return;

        uint64_t address = symbol.st_value;
        const int type = GELF_ST_TYPE(symbol.st_info);
        if (machine == EM_ARM && (type == STT_FUNC || type == STT_GNU_IFUNC))
            address &= ~uint64_t{1};  // It marks Thumb code.

        const uint64_t offset = address - (relocatable ? 0 : section.sh_addr);
        const bool sized = symbol.st_size > 0;
        const std::optional<uint64_t> symbol_address =
            layout.symbol_address_of(address, symbol.st_shndx);
        // A mark at the end of a section names none of what follows.
        if (!symbol_address || (!sized && offset >= section.sh_size))
            return;
        const uint64_t end =
            end_of(*symbol_address, sized ? symbol.st_size : section.sh_size - offset);
        candidates.push_back({{*symbol_address, end, name},
                              sized,
                              static_cast<uint8_t>(GELF_ST_BIND(symbol.st_info)),
                              table});
    });
}

size_t most_symbols_in(const std::vector<ElfPointer>& files) {
    size_t count = 0;
    for (const ElfPointer& file : files) {
        for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
            if (const Section* table = file->section_of_type(type))
                count += file->content(*table).size() / sizeof(Elf64_Sym);
        }
    }
    return count;
}

// The variants of a constructor or destructor, which are most of the aliases in C++.
bool demangle_alike(std::string_view a, std::string_view b) {
    if (a.size() != b.size())
        return false;
    const auto at = static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
    return at == a.size() ||
           (at > 0 && a.starts_with("_Z") && (a[at - 1] == 'C' || a[at - 1] == 'D') &&
            a.substr(at + 1) == b.substr(at + 1));
}

bool reads_better(std::string_view challenger, std::string_view holder) {
    if (demangle_alike(challenger, holder))
        return false;
    const std::string a = demangle(challenger);
    const std::string b = demangle(holder);
    const size_t a_underscores = a.find_first_not_of('_');
    const size_t b_underscores = b.find_first_not_of('_');
    if (a_underscores != b_underscores)
        return a_underscores < b_underscores;
    if (a.size() != b.size())
        return a.size() > b.size();
    return b.starts_with("SyS") || b.starts_with("compat_SyS");
}

// The order of preference is perf's, so that both tools call a function by the same name.
const Candidate& choose(std::span<const Candidate> aliases) {
    const auto rank = [&](size_t i) {
        const Candidate& alias = aliases[i];
        // By the time perf chooses, it has given a size to the last alias of each table.
        const bool sized =
            alias.sized || i + 1 == aliases.size() || aliases[i + 1].table != alias.table;
        return std::tuple(sized, alias.binding != STB_WEAK, alias.binding == STB_GLOBAL);
    };
    size_t best = 0;
    for (size_t i = 1; i < aliases.size(); i++) {
        if (rank(i) == rank(best) ? reads_better(aliases[i].symbol.name, aliases[best].symbol.name)
                                  : rank(i) > rank(best))
            best = i;
    }
    return aliases[best];
}

}  // namespace

std::vector<Symbol> read_elf_symbols(const std::vector<ElfPointer>& files, const Layout& layout) {
    LargeVector<Candidate> candidates;
    candidates.reserve(most_symbols_in(files));
    uint8_t table = 0;
    for (const ElfPointer& file : files) {
        for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM})
            collect(*file, type, table++, layout, candidates);
    }
    // A radix sort has a fixed cost, and is several times as fast after that.
    constexpr size_t many = 512;
    const auto start_of = [](const Candidate& candidate) { return candidate.symbol.start; };
    if (candidates.size() < many)
        std::ranges::stable_sort(candidates, {}, start_of);
    else
        radix_sort(candidates, start_of);

    std::vector<Symbol> symbols;
    symbols.reserve(candidates.size());
    for (auto first = candidates.begin(), next = first; first != candidates.end(); first = next) {
        uint64_t sized_end = 0;
        for (; next != candidates.end() && next->symbol.start == first->symbol.start; ++next) {
            if (next->sized)
                sized_end = std::max(sized_end, next->symbol.end);
        }
        const Candidate& best = choose({first, next});
        Symbol symbol = best.symbol;
        if (!best.sized && next != candidates.end())
            symbol.end = std::min(symbol.end, next->symbol.start);
        symbol.end = std::max(symbol.end, sized_end);
        symbols.push_back(symbol);
    }
    return symbols;
}

std::optional<uint64_t> elf_symbol_address(const ElfFile& file, std::string_view name) {
    std::optional<uint64_t> address;
    for_each_symbol(file, SHT_SYMTAB, [&](const GElf_Sym& symbol, std::string_view its_name) {
        if (!address && its_name == name)
            address = symbol.st_value;
    });
    return address;
}

}  // namespace perfx
