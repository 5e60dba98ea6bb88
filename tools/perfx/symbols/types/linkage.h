// SPDX-License-Identifier: GPL-2.0
// How linked code reaches its variables: fixed addresses, the GOT, and thread-local storage.
#pragma once

#include <unordered_map>

#include "isa/isa.h"
#include "symbols/elf_file.h"
#include "symbols/symbols.h"

namespace perfx {

// What the dynamic linker puts in an entry of the global offset table.
struct GotEntry {
    enum class Kind : uint8_t {
        address,        // It is the address `value`.
        import,         // It is the address of `name`, which another binary defines.
        thread_offset,  // It leads from the thread pointer to the thread-local variable `value`.
        thread_module,  // __tls_get_addr() takes its address, and returns that variable's.
        descriptor,     // A call through it returns such a thread_offset.
    };

    Kind kind = Kind::address;
    uint64_t value = 0;
    std::string_view name = {};
};

class Linkage {
public:
    // `file` is the one that ran, or else the debug file, whose GOT has no content.
    Linkage(ElfPointer file, ElfPointer debug_file, Architecture architecture);

    // Whether a plain number in the code can be the address of data, as it can without PIE.
    bool is_fixed_address(uint64_t number) const { return number - data_start_ < data_size_; }
    bool is_in_got(uint64_t address) const;
    const GotEntry* got_entry(uint64_t address) const;
    // Where the thread pointer points, as an offset in the binary's thread-local variables. For a
    // library that is made up, and the GOT's offsets make up for it.
    uint64_t thread_pointer() const { return thread_pointer_; }

    // The symbol of the thread-local variable that holds this offset, or null.
    const Symbol* thread_symbol_at(uint64_t offset) const;

private:
    void read_thread_symbols();
    void read_sections(Architecture architecture);
    void read_relocations(const Section& section, Architecture architecture);

    const ElfPointer file_, debug_file_;
    // They are sorted, and have offsets for addresses.
    std::vector<Symbol> thread_symbols_;
    uint64_t data_start_ = 0;
    uint64_t data_size_ = 0;
    uint64_t thread_pointer_ = 0;
    std::vector<const Section*> tables_;
    std::unordered_map<uint64_t, GotEntry> got_;
};

}  // namespace perfx
