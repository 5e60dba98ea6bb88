// SPDX-License-Identifier: GPL-2.0
// The symbols that Android's simpleperf stores in a recording.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace perfx {

struct SimpleperfFile {
    enum class Type : uint32_t { kernel, module, elf, dex, symbol_map };
    struct Symbol {
        uint64_t address;
        uint64_t size;
        std::string name;
    };

    std::string path;
    Type type = Type::kernel;
    // One address of its code, and the offset of that in the file, or in a module's memory.
    uint64_t code_address = 0;
    uint64_t code_offset = 0;
    std::vector<Symbol> symbols;
};

// The FILE and FILE2 sections. They throw if it is damaged.
std::vector<SimpleperfFile> read_simpleperf_files(ByteReader& section);
std::vector<SimpleperfFile> read_simpleperf_files2(ByteReader& section);

}  // namespace perfx
